"""A long line of junk gets a quick refusal from all that reads lines, in 2 GB and 20 s of processor time."""

import os
import subprocess
import sys

import pytest
from evidence.verifiers import EXTRACT, VERIFY, WHOLE
from faults.load import MIB, POLICY, decide
from harness import BINARY
from harness.process import environment

LIMIT = "longer than the limit of 256 MiB"
TAIL = b',"sha256":"%b","streebog256":"%b"}' % (b"0" * 64, b"0" * 64)


@pytest.fixture(scope="module")
def real(make_module_cluster):
    """The lines of a journal, and of an extract."""
    cluster = make_module_cluster(POLICY, nodes=1)
    decide(cluster.nodes[0], cluster.token("agent"))
    exports = {WHOLE: cluster.run("journal", "export"), EXTRACT: cluster.run("audit", "export")}
    return {script: done.stdout.encode().splitlines(keepends=True) for script, done in exports.items()}


def write(path, *parts):
    """A number stands for that many mebibytes of zeros, which take no room on the disk."""
    with path.open("wb") as file:
        for part in parts:
            file.seek(part * MIB, os.SEEK_CUR) if isinstance(part, int) else file.write(part)
    return path


def capped(*command, **options):
    command = ["prlimit", "--as=2000000000", "--cpu=20", *command]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, **options)
    said = done.stdout + done.stderr
    assert len(said) < 1000
    return done.returncode, said


def both(script, path):
    python = capped(sys.executable, VERIFY / f"{script}.py", "--ledger", path)
    return [python, capped(BINARY, "journal", "verify", path)]


@pytest.mark.parametrize("script", [WHOLE, EXTRACT])
def test_a_line_past_the_limit_is_refused_by_name(real, tmp_path, script):
    lines, path = real[script], tmp_path / "ledger.jsonl"
    for status, said in both(script, write(path, *lines[:2], 1024, b"\n", *lines[2:])):
        assert status == 1 and f"TAMPERED at seq {2 if script == WHOLE else 1}" in said and LIMIT in said
    for status, said in both(script, write(path, lines[0][:30], 1024, b"\n", *lines)):
        assert status == 2 and LIMIT in said


@pytest.mark.parametrize("script", [WHOLE, EXTRACT])
@pytest.mark.parametrize(("mebibytes", "count"), [(10, 1), (255, 8)])
def test_junk_within_the_limit_is_refused_at_its_place(real, tmp_path, script, mebibytes, count):
    lines = real[script]
    # The second kind starts and ends as a record does.
    for junk in [(mebibytes, b"\n"), (lines[2][:-200], mebibytes, TAIL + b"\n")]:
        for status, said in both(script, write(tmp_path / "ledger.jsonl", *lines[:2], *junk * count, *lines[2:])):
            assert status == 1 and said.startswith("TAMPERED at seq 2" if script == WHOLE else "TAMPERED"), said


@pytest.mark.parametrize(
    ("junk", "why"), [([1024], LIMIT), ([10], "is no session"), ([b'"', b"x" * 10 * MIB, b'"'], "is no session")]
)
def test_a_trace_with_a_line_of_junk_is_refused(tmp_path, junk, why):
    (tmp_path / "policy.yaml").write_text(POLICY)
    trace = write(tmp_path / "trace.jsonl", b'{"calls": []}\n', *junk, b"\n")
    status, said = capped(BINARY, "policy", "replay", tmp_path / "policy.yaml", trace)
    assert status == 2 and "line 2" in said and why in said


def test_the_screen_refuses_a_line_past_the_limit(tmp_path):
    with write(tmp_path / "texts.jsonl", 1024, b"\n").open() as texts:
        status, said = capped(BINARY, "screen", stdin=texts)
    assert status == 2 and LIMIT in said
