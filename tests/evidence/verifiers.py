"""Running the verifiers."""

import contextlib
import dataclasses
import functools
import importlib.util
import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from harness import ROOT, mitr

VERIFY = ROOT / "verify"
WHOLE, EXTRACT = "verify_chain_standalone", "iss_verifier"


@dataclasses.dataclass
class Finding:
    status: int
    text: str

    @property
    def seq(self):
        return int(re.match(r"(?:TAMPERED at|UNSIGNED from) seq (\d+)", self.text)[1])


def alone(script, name, data, *options, source=VERIFY):
    """Runs a script as an auditor does: copied into an empty folder, with no installed package in reach."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source / f"{script}.py", folder)
        (Path(folder) / name).write_bytes(data)
        command = [sys.executable, "-I", "-S", f"{script}.py", *map(str, options), "--ledger", name]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return Finding(done.returncode, done.stdout + done.stderr)


@functools.cache
def load(script):
    """The script as a module. Its Streebog remembers its results, since most lines recur from case to case."""
    spec = importlib.util.spec_from_file_location(script, VERIFY / f"{script}.py")
    module = sys.modules[script] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    compute, known = module.streebog256, {}

    def streebog256(messages):
        new = [message for message in messages if message not in known]
        known.update(zip(new, compute(new), strict=True))
        return [known[message] for message in messages]

    module.streebog256 = streebog256
    module.signature_holds = functools.cache(module.signature_holds)
    return module


def in_process(script, path, *options):
    out, argv = io.StringIO(), [script, "--ledger", str(path), *map(str, options)]
    with mock.patch.object(sys, "argv", argv), contextlib.redirect_stdout(out):
        try:
            load(script).main()
        except SystemExit as end:
            return Finding(end.code, out.getvalue())
    raise AssertionError("the script did not exit")


def in_rust(path, *options):
    done = mitr("journal", "verify", path, *options, status=None)
    return Finding(done.returncode, done.stdout + done.stderr)


def all_verifiers_hold(cluster, folder, *options):
    """Exports the journal and an extract of all decisions. Returns the journal's records."""
    journal, extract = folder / "journal.jsonl", folder / "audit.jsonl"
    cluster.run("audit", "export", "-o", extract)
    cluster.run("journal", "export", "-o", journal)
    mitr("journal", "verify", "--replay", journal, *options)
    mitr("journal", "verify", extract, *options)
    whole = alone(WHOLE, "gate_actions.jsonl", journal.read_bytes(), "--replay", *options)
    assert whole.status == 0, whole.text
    chosen = alone(EXTRACT, "audit.jsonl", extract.read_bytes(), *options)
    assert chosen.status == 0, chosen.text
    return [json.loads(line) for line in journal.read_bytes().splitlines()]
