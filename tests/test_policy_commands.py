"""The offline policy commands, and the packs."""

import json
import re
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from harness import ROOT, mitr, shared

PACKS = ["finance", "legal", "coding-agent", "filesystem", "github"]
POLICY = """\
policy: магазин
tools:
  найти_заказ:
    tier: R0
    remember: [{into: заказы, key: args.номер, value: result.статус}]
  отменить:
    args: {номер: {type: integer}}
    rules:
      ожидает: seen.заказы[args.номер] == 'ожидает'
      днём: now.getHours() >= 9
    forget: [{from: заказы, key: args.номер}]
"""
FIND = {"tool": "найти_заказ", "args": {"номер": 7}, "result": {"статус": "ожидает"}}
CANCEL = {"tool": "отменить", "args": {"номер": 7}}


@pytest.fixture
def policy(tmp_path):
    return write(tmp_path / "shop.yaml", POLICY)


def write(path, text):
    path.write_bytes(text.encode())
    return path


def replay(policy, sessions, *flags, line_end="\n", start=""):
    lines = "".join(json.dumps(session, ensure_ascii=False) + line_end for session in sessions)
    return mitr("policy", "replay", policy, write(policy.with_suffix(".jsonl"), start + lines), *flags).stdout


def violations(output):
    return [json.loads(line)["violated"] for line in output.splitlines()]


@pytest.mark.parametrize("pack", PACKS)
def test_a_pack_has_proved_guarantees_no_warning_and_a_failing_case_for_each_rule(pack, tmp_path):
    path = tmp_path / "mine.yaml"
    mitr("policy", "init", "--pack", pack, "-o", path)
    assert path.read_text() == (ROOT / f"policies/{pack}.yaml").read_text()
    checked = json.loads(mitr("policy", "check", path, "--json").stdout)
    assert checked["guarantees"]
    assert checked["warnings"] == []
    tested = json.loads(mitr("policy", "test", path, "--json").stdout)
    assert (tested["failed"], tested["untested"]) == ([], [])


def test_a_refutation_runs_as_it_is_printed_and_its_budget_mends_the_policy(tmp_path):
    pack = (ROOT / "policies/finance.yaml").read_text()
    policy = write(
        tmp_path / "split.yaml",
        pack.replace("[args.payee]\n    window: day\n    spend", "[args.payee]\n    window: hour\n    spend"),
    )
    write(policy.with_suffix(".test.yaml"), mitr("policy", "check", policy, status=1).stdout)
    unproved = mitr("policy", "test", policy, status=2)
    assert "2 cases passed, 0 failed" in unproved.stdout
    assert "does not load" in unproved.stderr
    refuted = json.loads(mitr("policy", "check", policy, "--json", status=1).stdout)["guarantees"]
    assert [(it["outcome"], it["calls"]) for it in refuted] == [("refuted", 2)] * 2
    budgets = "".join(f"  {it['mend'].partition(': ')[2]}\n" for it in refuted)
    write(policy, policy.read_text().replace("\nbudgets:\n", f"\nbudgets:\n{budgets}"))
    assert "0 cases passed, 2 failed" in mitr("policy", "test", policy, status=1).stdout


@pytest.mark.parametrize("pack", ["filesystem", "github"])
def test_a_servers_pack_takes_no_writing_tool_for_a_read(pack):
    matrix = json.loads(mitr("policy", "check", ROOT / f"policies/{pack}.yaml", "--matrix", "--json").stdout)["matrix"]
    tiers = {tool["name"]: tool["tiers"][-1]["is"] for tool in matrix["tools"]}
    tools = json.loads(shared(f"workloads/tools/{pack}.json").read_text())["tools"]
    named = {name for name in tiers if "*" not in name} - {"resources/read", "prompts/get"}
    assert named <= {tool["name"] for tool in tools}
    for tool in tools:
        globbed = (tier for glob, tier in tiers.items() if re.fullmatch(glob.replace("*", ".*"), tool["name"]))
        tier = tiers.get(tool["name"], next(globbed, 5))
        assert (tier == 0) == bool(tool["annotations"].get("readOnlyHint")), tool["name"]


def test_init_never_overwrites_a_file(policy):
    assert "exists already" in mitr("policy", "init", "--pack", "legal", "-o", policy, status=2).stderr
    assert policy.read_text() == POLICY


def sample(schema, root, depth=0):
    """A value for a schema, with every property filled in near the top."""
    if "$ref" in schema:
        return sample(root["$defs"][schema["$ref"].rsplit("/", 1)[1]], root, depth)
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    kind = schema.get("type", "object" if "properties" in schema else None)
    if kind is None and (cases := schema.get("anyOf", schema.get("oneOf"))):
        return sample(cases[0], root, depth)
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            properties = schema.get("properties", {})
            names = [*schema.get("required", []), *(properties if depth < 2 else [])]
            return {name: sample(properties.get(name, {}), root, depth + 1) for name in names}
        case "array":
            return [sample(schema.get("items", {}), root, depth + 1)] * max(schema.get("minItems", 1), 1)
        case "number" | "integer":
            return schema.get("minimum", 1)
        case "boolean":
            return True
        case "null":
            return None
    return next(text for text in ("ab", "7d") if re.search(schema.get("pattern", ""), text))


def test_init_writes_a_policy_for_every_real_tool_and_valid_calls_pass(tmp_path):
    count = 0
    for listing in sorted(shared("workloads/tools").glob("*.json")):
        tools = json.loads(listing.read_text())["tools"]
        text = mitr("policy", "init", "--from", listing).stdout
        assert text.count("tier: R0  # a guess") + text.count("tier: R5  # a guess") == len(tools)
        assert "is not valid" not in text
        valid, invalid = [], []
        for tool in tools:
            schema = tool["inputSchema"]
            checker = jsonschema.validators.validator_for(schema)(schema)
            for depth in (0, 2):
                args = sample({"type": "object", **schema}, schema, depth)
                if checker.is_valid(args):
                    valid.append({"tool": tool["name"], "args": args})
            for name in schema.get("properties", {}):
                if not checker.is_valid(args := {**valid[-1]["args"], name: [[1.5]]}):
                    invalid.append({"tool": tool["name"], "args": args})
        count += len({call["tool"] for call in valid})
        imported = f"policy: p\nschemas: [{listing}]\ntools: {{'*': {{tier: R0}}}}"
        for source in (text, imported):
            found = violations(replay(write(tmp_path / "p.yaml", source), [{"calls": valid + invalid}], "--json"))
            assert ["schema" in rules for rules in found] == [False] * len(valid) + [True] * len(invalid), listing
    assert count == 226


def test_init_trusts_neither_a_servers_hints_nor_its_text(tmp_path):
    reads = {"readOnlyHint": True}
    odd = {"type": "object", "properties": {"a: b\n#": {"enum": ["no", "1", "\u2028\x7f"]}, "p": {"pattern": "("}}}
    tools = [
        {"name": "*", "annotations": reads},
        {"name": "deleteAll", "annotations": reads},
        {"name": "refund", "annotations": {"destructiveHint": False}},
        {"name": "look", "annotations": reads, "description": "a\r  evil: {tier: R0}\x1b[2J", "inputSchema": odd},
    ]
    listing = write(tmp_path / "tools.json", "\ufeff" + json.dumps({"result": {"tools": tools}}))
    written = yaml.safe_load(mitr("policy", "init", "--from", listing, "--prefix", "x_").stdout)["tools"]
    assert {name: tool["tier"] for name, tool in written.items()} == {
        "x_deleteAll": "R5",
        "x_refund": "R5",
        "x_look": "R0",
    }
    assert written["x_look"]["args"] == {**odd["properties"], "p": {}}


def test_init_asks_a_running_server():
    text = mitr("policy", "init", "--", Path(sys.executable).with_name("mcp-server-git")).stdout
    assert yaml.safe_load(text)["tools"]["git_status"]["tier"] == "R0"


def test_init_skips_a_log_line_that_is_not_utf_8():
    server = Path(sys.executable).with_name("mcp-server-git")
    noisy = r"""printf 'caf\351 started\n'; printf '\377\n' >&2; exec "$0" """
    assert "git_status:" in mitr("policy", "init", "--", "sh", "-c", noisy, server, errors="replace").stdout


def test_replay_shows_the_arguments_that_masks_would_change(tmp_path):
    policy = write(tmp_path / "p.yaml", "policy: p\ntools: {send: {tier: R4}, read: {tier: R0}}")
    calls = [{"tool": tool, "args": {"text": "ann@example.com"}} for tool in ("send", "read")]
    sessions = [{"calls": [*calls, {"tool": "send", "args": {"text": "hello"}}]}]
    rows = map(json.loads, replay(policy, sessions, "--json").splitlines())
    assert [row.get("runs") for row in rows] == [{"text": "[email]"}, None, None]
    assert replay(policy, sessions).startswith("3 calls in 1 session: 0 refused, 1 masked")


def test_the_editor_schema_knows_the_compilers_keys_and_takes_every_shipped_policy(tmp_path):
    schema = json.loads(mitr("policy", "schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    for path in ROOT.glob("policies/**/*.yaml"):
        if not path.name.endswith(".test.yaml"):
            jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    probe = write(tmp_path / "p.yaml", "zzzzzz: 1\ntools: {t: {zzzzzz: 1}}\nbudgets: {b: {zzzzzz: 1}}")
    errors = json.loads(mitr("policy", "check", probe, "--json", status=1).stdout)["errors"]
    levels = [schema, schema["definitions"]["tool"], schema["properties"]["budgets"]["additionalProperties"]]
    assert [set(re.findall("`(.+?)`", error["help"])) for error in errors] == [set(it["properties"]) for it in levels]


def test_check_tells_a_bad_policy_from_one_that_it_cannot_read(policy):
    assert "p1  9 <= f2" in mitr("policy", "check", policy, "--matrix", "--tool", "отменить").stdout
    write(policy, POLICY.replace("args.номер] ==", "args.номр] =="))
    assert f"{policy}:9:33" in mitr("policy", "check", policy, status=1).stderr
    policy.write_bytes(POLICY.encode("cp1251"))
    assert "UTF-8" in mitr("policy", "check", policy, status=2).stderr


def test_replay_observes_and_reads_files_saved_on_windows(policy):
    calls = [CANCEL] * 5 + [{**FIND, "error": True}, CANCEL, FIND, CANCEL, CANCEL, {**CANCEL, "args": "7"}]
    sessions = [{"id": "разговор-1", "calls": calls}]
    clean = replay(policy, sessions, "--json", "--now", "2026-03-02T09:00:00")
    assert violations(clean) == [["ожидает"]] * 5 + [[], ["ожидает"], [], [], ["ожидает"], ["malformed"]]
    assert json.loads(clean.splitlines()[4]) == {
        "id": "разговор-1",
        "call": 4,
        "tool": "отменить",
        "verdict": "deny",
        "violated": ["ожидает"],
    }
    write(policy, "\ufeff" + POLICY.replace("\n", "\r\n"))
    assert (
        replay(policy, sessions, "--json", "--now", "2026-03-02T09:00:00", line_end="\r\n\r\n", start="\ufeff") == clean
    )


def test_replay_sums_up_by_tier_and_rule(policy):
    summary = replay(policy, [{"id": "s-1", "calls": [FIND, CANCEL, CANCEL]}], "--now", "2026-03-02")
    rows = [line.split() for line in summary.splitlines()]
    assert summary.startswith("3 calls in 1 session: 2 refused")
    assert ["R5", "2", "2"] in rows
    assert [row[:5] for row in rows[-2:]] == [
        ["днём", "2", "s-1,", "call", "1:"],
        ["ожидает", "1", "s-1,", "call", "2:"],
    ]


def test_replay_names_the_line_that_is_no_session(policy):
    traces = write(policy.with_suffix(".jsonl"), '{"calls": []}\n{"calls": [{"args": {}}]}\n')
    assert re.search("line 2 of .*`tool`", mitr("policy", "replay", policy, traces, status=2).stderr)


def test_replay_reads_one_json_array_of_sessions_or_of_calls(policy):
    calls, flags = [FIND, CANCEL, CANCEL], ["--json", "--now", "2026-03-02T09:00:00"]
    sessions = [{"calls": calls}, {"id": "b", "calls": [CANCEL]}]
    for saved, same in [(sessions, sessions), (calls, sessions[:1]), (sessions[0], sessions[:1])]:
        expected = replay(policy, same, *flags)
        assert violations(expected)[:3] == [[], [], ["ожидает"]]
        for text in json.dumps(saved), "\ufeff\n" + json.dumps(saved, indent=2).replace("\n", "\r\n"):
            assert mitr("policy", "replay", policy, write(policy.with_suffix(".json"), text), *flags).stdout == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "is empty") for text in ["", "\n \n", "[]", "[\n]\n", '{"calls": []}']),
        ('[{"calls": []},\n\n{"calls": ', "is no JSON.*line 3"),
        ('[{"calls": []}, 7]', "item 2 of .* is no session"),
    ],
)
def test_replay_refuses_a_trace_that_is_empty_or_cut_short(policy, text, cause):
    traces = write(policy.with_suffix(".json"), text)
    assert re.search(cause, mitr("policy", "replay", policy, traces, status=2).stderr, re.S)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("{call: отменить, args: {номер: 7}}", "expected allow, got deny"),
        ("{call: отменить, args: {номер: 7}, violated: [днём]}", 'expected ["днём"] to fail, got ["ожидает"]'),
        ("{call: отменить, args: {номер: 7}, repairs: []}", "expected repairs [], got [{"),
        ("{call: найти_заказ, runs: {a: 1}}", 'expected to run {"a":1}, got {}'),
        ("{call: найти_заказ, expct: deny}", "unknown field `expct`"),
        ("{sign: director}", "no call is held"),
        ("{now: 2020-01-01}", "the clock cannot go back"),
    ],
)
def test_a_wrong_case_fails_with_its_step_and_the_untested_rules(policy, step, reason):
    write(policy.with_suffix(".test.yaml"), f"cases:\n  wrong:\n    - wait: 1h\n    - {step}\n")
    output = mitr("policy", "test", policy, status=1).stdout
    assert f"FAILED wrong, step 2: {reason}" in output
    assert "днём of отменить" in output.splitlines()[-1]
