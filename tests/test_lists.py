"""Lists, on a real cluster."""

import base64
import hashlib
import json
import threading

import pytest
from harness import mitr, wait_for
from harness.bank import Bank

POLICY = """
policy: payments
lists:
  sanctioned: {keys: iban, max_age: 36h}
  vendors: {keys: caseless, column: Vendor name}
  fleeting: {keys: exact, max_age: 1s}
  bulk: {keys: exact}
  never_loaded: {keys: exact}
tools:
  pay:
    tier: R5
    args: {iban: {type: string}}
    rules:
      not_sanctioned: {require: "!(args.iban in lists.sanctioned)", message: This account is sanctioned.}
  order:
    tier: R3
    args: {vendor: {enum: [Acme, Globex, Initech]}}
    adjust: [vendor]
    rules: {approved: args.vendor in lists.vendors}
  look:
    tier: R0
    rules:
      fresh: "!has(args.a) || !(args.a in lists.fleeting)"
      loaded: "!has(args.b) || !(args.b in lists.never_loaded)"
      not_bulk: "!has(args.keys) || !args.keys.exists(key, key in lists.bulk)"
"""
BLOCKED, OTHER, CLEAN = "DE89370400440532013000", "GB29NWBK60161331926819", "FR1420041010050500013M02606"


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster(POLICY, init=["--set", "rounds_max=1000000", "--set", "solver_timeout_ms=30000"])


@pytest.fixture(scope="module")
def agents(cluster):
    token = cluster.token("payer")
    return [node.api(token) for node in cluster.nodes]


def load(cluster, name, text, *flags):
    return json.loads(cluster.run("list", "load", name, "-", "--json", *flags, input=text).stdout)


def record(cluster, seq):
    return cluster.admin.get(f"/v1/journal/records/{seq}").ok()["record"]


def row(key):
    return hashlib.sha256(key.encode()).digest()[:16]


def list_hash(keys):
    """As docs/lists.md defines it."""
    buckets = {}
    for one in sorted(map(row, keys)):
        buckets.setdefault(int.from_bytes(one[:2]) >> 4, []).append(one)
    return hashlib.sha256(b"".join(hashlib.sha256(b"".join(rows)).digest() for rows in buckets.values())).hexdigest()


def test_every_spelling_of_a_listed_account_is_refused_on_every_node_and_no_row_is_shown(cluster, agents, tmp_path):
    file = tmp_path / "export.csv"
    file.write_bytes(f"Name;IBAN\r\nMüller;de89 3704 0044 0532 0130 00\r\nRoe;{OTHER}\r\nPoe;\r\n".encode("utf-16"))
    done = cluster.run("list", "load", "sanctioned", file, "--json")
    loaded = json.loads(done.stdout)
    assert (loaded["rows"], loaded["hash"]) == (2, list_hash([BLOCKED, OTHER]))
    assert "the first at line 4" in done.stderr
    for agent, spelling in zip(agents, [BLOCKED, "de89 3704 0044 0532 0130 00", f"IBAN:\u00a0{BLOCKED}"], strict=True):
        refused = agent.decide("pay", {"iban": spelling}).ok()
        assert refused["retry_of"]["violated"][0]["message"] == "This account is sanctioned."
        assert OTHER not in json.dumps(refused)
        allowed = agent.decide("pay", {"iban": CLEAN}).ok()
        assert allowed["proceed"]
        for answer in (refused, allowed):
            assert record(cluster, answer["seq"])["lists"] == {"sanctioned": loaded["version"]}
    assert "takes only an IBAN" in agents[0].decide("pay", {"iban": BLOCKED.replace("E", "\u0415")})["retry_of"]["text"]
    assert f"as record {loaded['version']} loaded it" in cluster.run("journal", "explain", allowed["seq"]).stdout
    stored = [path for path in cluster.nodes[0].folder.rglob("*") if path.is_file() and "index" not in path.parts]
    assert not [path for path in stored if OTHER.encode() in path.read_bytes()]


def test_a_repair_never_offers_a_row(cluster, agents):
    load(cluster, "vendors", "id,Vendor name\n1, GLOBEX \n")
    assert agents[0].decide("order", {"vendor": "Globex"})["proceed"]
    refused = agents[0].decide("order", {"vendor": "Acme"})
    assert "must be on the list `vendors`" in refused["retry_of"]["text"]
    assert "globex" not in json.dumps(refused).lower()


def test_a_list_that_is_missing_too_old_or_dropped_is_unknown(cluster, agents):
    missing = agents[0].decide("look", {"b": "x"})
    assert "`never_loaded` is not loaded" in missing["retry_of"]["text"]
    assert record(cluster, missing["seq"])["lists"] == {"never_loaded": None}

    first = load(cluster, "fleeting", "y\n")
    wait_for(lambda: not agents[1].decide("look", {"a": "x"})["proceed"])
    assert "older than its `max_age`" in agents[1].decide("look", {"a": "x"})["retry_of"]["text"]
    shown = json.loads(cluster.run("list", "show", "--json", status=1).stdout)["lists"]
    assert {"fleeting": "too_old", "never_loaded": "missing"}.items() <= {
        it["name"]: it["state"] for it in shown
    }.items()
    again = load(cluster, "fleeting", "y\n")
    assert (again["added"], again["removed"]) == (0, 0) and again["version"] > first["version"]

    load(cluster, "bulk", "", "--allow-empty")
    assert agents[0].decide("look", {"keys": ["x"]})["proceed"]
    cluster.run("list", "drop", "bulk")
    assert not agents[2].decide("look", {"keys": ["x"]})["proceed"]


def test_a_large_load_is_whole_or_absent_sends_only_changes_and_outlasts_a_restart(cluster, agents):
    old, new = ([f"{prefix}-{n}" for n in range(20_000)] for prefix in ("old", "new"))
    load(cluster, "bulk", "\n".join(old))
    stop, answers = threading.Event(), []

    def call():
        while not stop.is_set():
            # In a list that is half loaded, some number would have neither of its keys.
            answers.append(agents[1].decide("look", {"keys": [old[len(answers)], new[len(answers)]]}))

    caller = threading.Thread(target=call)
    caller.start()
    try:
        replaced = load(cluster, "bulk", "\n".join(new))
    finally:
        stop.set()
        caller.join()
    assert {answer.get("verdict") for answer in answers} == {"deny"}

    new[:60] = [f"extra-{n}" for n in range(40)]
    assert load(cluster, "bulk", "\n".join(new), "--dry-run")["version"] is None
    changed = load(cluster, "bulk", "\n".join(new))
    for loaded, counts in [(replaced, (20_000, 20_000, 20_000)), (changed, (19_980, 40, 60))]:
        written = record(cluster, loaded["version"])
        assert (written["rows"], written["added"], written["removed"]) == counts
        assert len(json.dumps(written)) < 2000
    assert changed["hash"] == list_hash(new)

    cluster.nodes[2].terminate()
    cluster.start()
    assert [agents[2].decide("look", {"keys": [key]})["proceed"] for key in ("extra-1", "new-1")] == [False, True]
    cluster.run("journal", "export", "--output", cluster.folder / "journal.jsonl")
    mitr("journal", "verify", cluster.folder / "journal.jsonl", "--replay")


def test_a_load_that_is_doubtful_or_broken_off_changes_nothing(cluster, agents):
    version = load(cluster, "sanctioned", BLOCKED)["version"]
    for name, text, words in [
        ("sanctioned", "", "--allow-empty"),
        ("sanctioned", f"{OTHER}\nDE89\n", "line 2: `DE89` is no IBAN"),
        ("sanctioned", f"name,account\nRoe,{OTHER}\n", "--column"),
        ("sanctoned", OTHER, "declares a list `sanctoned`"),
    ]:
        assert words in cluster.run("list", "load", name, "-", input=text, status=2).stderr
    part = {"name": "sanctioned", "keys": "iban", "restart": True, "remove": base64.b64encode(row(BLOCKED)).decode()}
    cluster.admin.post("/v1/lists/load", part).ok()
    for change, code in [
        ({"hash": list_hash([OTHER])}, "list_changed"),
        ({"keys": "exact"}, "list_changed"),
        ({"add": "AAAA"}, "malformed"),
        ({"name": "other"}, "no_such_list"),
    ]:
        assert cluster.admin.post("/v1/lists/load", part | change).code == code
    refused = agents[0].decide("pay", {"iban": BLOCKED})
    assert not refused["proceed"] and record(cluster, refused["seq"])["lists"] == {"sanctioned": version}


def test_a_load_waits_for_a_second_administrator_and_a_changed_draft_cannot_be_signed(make_cluster):
    bank = Bank(make_cluster(POLICY, nodes=1))

    def ask(text):
        assert "waits as" in bank.cluster.run("list", "load", "bulk", "-", input=text, status=1).stderr
        return bank.last_hold()

    first, second = ask("a"), ask("b")
    assert bank.bob.sign(first).code == "outdated"
    assert not bank.agent.decide("look", {"keys": ["a"]})["proceed"]
    bank.approve(second)
    assert [bank.agent.decide("look", {"keys": [key]})["proceed"] for key in "ab"] == [True, False]


def test_cases_and_replays_fill_lists_and_diff_sees_a_laxer_declaration(tmp_path):
    policy, traces, file = (tmp_path / name for name in ("p.yaml", "traces.jsonl", "blocked.txt"))
    policy.write_text(POLICY)
    policy.with_suffix(".test.yaml").write_text(f"""
lists: {{sanctioned: [{BLOCKED.lower()}]}}
cases:
  a day and a half:
    - {{call: pay, args: {{iban: {BLOCKED}}}, violated: [not_sanctioned]}}
    - {{call: pay, args: {{iban: {CLEAN}}}}}
    - wait: 36h
    - {{call: pay, args: {{iban: {CLEAN}}}, violated: [not_sanctioned]}}
    - lists: {{sanctioned: [{OTHER}]}}
    - {{call: pay, args: {{iban: {BLOCKED}}}}}
""")
    assert "1 case passed" in mitr("policy", "test", policy).stdout

    file.write_text(BLOCKED)
    traces.write_text(json.dumps({"calls": [{"tool": "pay", "args": {"iban": it}} for it in (BLOCKED, CLEAN)]}))
    replayed = mitr("policy", "replay", policy, traces, "--list", f"sanctioned={file}", "--json").stdout
    assert [json.loads(line)["verdict"] for line in replayed.splitlines()] == ["deny", "allow"]

    for old, new, change in [
        ("36h", "48h", "looser"),
        ("36h", "24h", "stricter"),
        ("keys: iban", "keys: exact", "undecided"),
        ("Vendor name", "id", "undecided"),
        ("!(args.iban in lists.sanctioned)", "true", "looser"),
        ("args.vendor in lists.vendors", "args.vendor in lists.vendors && !(args.vendor in lists.bulk)", "stricter"),
    ]:
        file.write_text(POLICY.replace(old, new))
        assert mitr("policy", "diff", policy, file, status=None).stdout.rstrip().endswith(f"overall: {change}"), new
