"""An agent's text stays text in every command's output, and in `queue watch --exec`."""

import json
import os
import pty
import subprocess

import pytest
from harness import BINARY, mitr, wait_for
from harness.office import POLICY, Office
from harness.process import environment

ESCAPES = "x\x1b[2J\x1b]0;title\x07\x9b1m\r\x08\x7f\u202e\u200b\U000e0041\nforged line"
UNSEEN = set(ESCAPES) - set(map(chr, range(32, 127))) - {"\n"}


@pytest.fixture(scope="module")
def office(make_module_cluster):
    office = Office(make_module_cluster(POLICY, nodes=1))
    office.cluster.token("name\u202e", "signer", role=ESCAPES)
    office.held = office.hold({ESCAPES: ESCAPES}, "file_claim", session=ESCAPES)
    office.refused = [office.agent.decide(ESCAPES, {ESCAPES: ESCAPES}, ESCAPES).ok() for _ in range(4)][0]["seq"]
    office.cluster.admin.post("/v1/freeze", {"tool": ESCAPES}).ok()
    return office


def on_a_terminal(office, kind, *args):
    ours, theirs = pty.openpty()
    env = environment(**office.cluster.client_env(office.tokens[kind]), NO_COLOR="1")
    with (
        subprocess.Popen([BINARY, *map(str, args)], env=env, stdout=theirs, stderr=theirs),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        said = b""
        # Linux ends a terminal's output with an error.
        with pytest.raises(OSError):
            while chunk := screen.read(65536):
                said += chunk
    return said.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
@pytest.mark.parametrize(
    "kind, command",
    [
        ("signer", ["queue", "show", "{held}"]),
        ("signer", ["queue", "sign", "{held}"]),
        ("agent", ["decide", "file_claim", json.dumps({ESCAPES: 1}), "--session", "other"]),
        ("agent", ["decide", "get_balance", json.dumps({"account": ESCAPES, ESCAPES: 1}), "--session", "other"]),
        ("admin", ["stops"]),
        ("admin", ["token", "list"]),
        ("admin", ["journal", "tail", "-n", "100"]),
        ("admin", ["journal", "search", "--tool", ESCAPES]),
        ("admin", ["journal", "explain", "{refused}"]),
        ("admin", ["settings", f"{ESCAPES}=1"]),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_escapes_are_shown_and_never_sent_to_the_terminal(office, kind, command, flags):
    words = [word.replace("{held}", office.held).replace("{refused}", str(office.refused)) for word in command]
    said = on_a_terminal(office, kind, *words, *flags)
    assert "[2J" in said and not UNSEEN & set(said), ascii(said)
    assert "\nforged line" not in said


def test_json_output_still_holds_the_exact_text(office):
    shown = office.cluster.run("queue", "show", office.held, "--json")
    assert json.loads(shown.stdout)["args"] == {ESCAPES: ESCAPES}


def test_a_mistake_in_a_policy_is_quoted_as_text(tmp_path):
    (tmp_path / "p.yaml").write_text('policy: p\ntools:\n  look: {tier: R0, "a\\e[2J\u202e": 1}\n')
    done = mitr("policy", "check", tmp_path / "p.yaml", status=1)
    assert "[2J" in done.stdout + done.stderr and not UNSEEN & set(done.stdout + done.stderr)


def test_watch_passes_each_hold_as_data(office, tmp_path):
    shell = "'\"; touch ran; $(touch ran) `touch ran` {} %s\n touch ran"
    command = [BINARY, "queue", "watch", "--exec", 'cat > "$MITR_HOLD.part" && mv "$MITR_HOLD.part" "$MITR_HOLD"']
    env = environment(**office.cluster.client_env(office.tokens["signer"]))
    with subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE) as watch:
        try:
            wait_for((tmp_path / office.held).exists)
            hold = office.hold({shell: shell}, "file_claim", session=shell)
            wait_for((tmp_path / hold).exists)
        finally:
            watch.terminate()
        assert not UNSEEN & set(watch.stdout.read().decode())
    passed = json.loads((tmp_path / hold).read_text())
    assert (passed["args"], passed["session"]) == ({shell: shell}, shell)
    assert {path.name for path in tmp_path.iterdir()} == {office.held, hold}
