"""Reads a page of the manual, and types its commands into bash as its reader would."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from harness.cluster import Cluster
from harness.process import BINARY, ROOT, environment, reserve_ports, wait_for

# The whole PATH, so that a new block cannot build, install or deploy anything by mistake.
PROGRAMS = "sh cat cp curl git grep gzip sed tail zcat mcp-server-git mcp-server-time"
BEYOND_LOOPBACK = re.compile(r"://(?!127\.0\.0\.1|/)|0\.0\.0\.0|--host (?!127\.)")
RUNS_UNTIL_STOPPED = re.compile(r"mitr (dev|serve|queue watch) |--listen|--follow")
BASH = shutil.which("bash")


class Block(NamedTuple):
    kind: str
    title: str
    body: str


class Command(NamedTuple):
    text: str
    shown: str | None


def blocks(path):
    return [Block(*found) for found in re.findall(r"(?ms)^```(\w*)(?: title=(\S+))?\n(.*?)^```", path.read_text())]


def commands(block):
    """In a `console` block they follow `$ `, and the lines below each are what it prints."""
    if block.kind == "console":
        return [Command(*found) for found in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.body)]
    found, text = [], ""
    for line in block.body.splitlines(keepends=True) if block.kind == "sh" else []:
        text += line
        if text.strip() and not text.endswith("\\\n") and is_whole(text):
            found.append(Command(text.strip(), None))
            text = ""
    assert not text.strip(), f"this is no whole command: {text}"
    return found


def is_whole(text):
    return subprocess.run([BASH, "-n", "-c", text], capture_output=True).returncode == 0


def prints(shown, printed, exact):
    """`…` is any text. Unless `exact`, numbers and spacing may differ, and there may be more before and after."""
    if exact:
        return re.fullmatch(re.escape(shown).replace("…", ".*"), printed, re.S)
    stand_ins = {"gap": ".*", "number": r"\d+", "space": r"\s+"}
    parts = re.finditer(r"(?P<gap>\w*…)|(?P<number>\d+)|(?P<space>\s+)|.", shown)
    return re.search("".join(stand_ins.get(part.lastgroup) or re.escape(part[0]) for part in parts), printed, re.S)


class Reader(contextlib.ExitStack):
    """Works through `blocks` in `folder`, with a home of its own. A block with `title=NAME` is saved as that file.

    `swaps` replaces the page's placeholders, each with a text or with what a function then gives. A command must
    exit 0, unless a part of it is a key of `exits`.
    """

    def __init__(self, blocks, folder):
        super().__init__()
        self.blocks, self.folder, self.home = blocks, folder / "work", folder / "home"
        self.steps = [step for block in blocks for step in ([block] if block.title else commands(block))]
        self.port = self.enter_context(reserve_ports())
        self.swaps = {"127.0.0.1:7400": f"127.0.0.1:{self.port}", "mitr dev ": f"mitr dev --port {self.port} "}
        self.exits, self.exact, self.lasting = {}, True, []
        self._output, self._variables, programs = folder / "0.out", folder / "variables", folder / "bin"
        for made in (self.folder, self.home, programs):
            made.mkdir()
        search = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        found = {name: shutil.which(name, path=search) for name in PROGRAMS.split()}
        for name, path in {**found, "mitr": BINARY.resolve(), "python": sys.executable}.items():
            (programs / name).symlink_to(path)
        kept = {name: value for name, value in environment().items() if name.startswith(("MITR_", "LD_", "LANG"))}
        self.env = {**kept, "HOME": str(self.home), "PATH": str(programs)}

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def example(self, kind, number=0):
        return [block.body for block in self.blocks if block.kind == kind][number]

    def cluster(self, policy=ROOT / "policies/finance.yaml", nodes=1, name="cluster", start=True):
        """The page's commands go to it, as its administrator. What they print then holds its ids and times."""
        cluster = self.enter_context(Cluster(self.folder / name, policy, nodes=nodes))
        self.env |= cluster.client_env()
        self.exact = False
        return cluster.start() if start else cluster

    def run(self, until=None):
        """Goes on up to the next command that holds `until`, or else to the page's end."""
        while self.steps:
            if isinstance(self.steps[0], Block):
                _, title, body = self.steps.pop(0)
                self.write(title, body)
            elif until and until in self.steps[0].text:
                return
            else:
                self._type(*self.steps.pop(0))
        assert until is None, f"no later command holds `{until}`"

    def printed(self):
        """What the latest command has printed so far."""
        return self._output.read_text()

    def wait_for(self, condition):
        """Waits for what the latest command is to bring about, and fails at once if that has ended."""

        def met():
            assert self.lasting[-1].poll() is None, self.printed()
            return condition()

        return wait_for(met, 120, "a command of the page")

    def exports(self):
        """The variables that `mitr dev` says to export, once it has."""
        found = re.findall(r"(?m)^export (\w+)=(\S+)\n", self.printed())
        return dict(found) if len(found) >= 2 else None

    def swapped(self, text):
        for old, new in self.swaps.items():
            if old in text:
                text = text.replace(old, new() if callable(new) else str(new))
        return text

    def _type(self, written, shown):
        text = self.swapped(written)
        assert not BEYOND_LOOPBACK.search(text), f"swap the host, or list the block: {text}"
        if RUNS_UNTIL_STOPPED.search(text):
            self.lasting.append(self._start(re.sub(r" &( +#.*)?$", "", text)))
            if "mitr dev" in text:
                exports = self.wait_for(self.exports)
                # Whoever leaves it in the foreground pastes these into another terminal.
                self.env |= {} if " &" in text else exports
            return
        keep = f"python -ISc 'import json, os; print(json.dumps(dict(os.environ)))' > {self._variables}"
        status = self._start(f"set -a -o pipefail\n{text}\nset -- $?; {keep}; exit $1").wait()
        self.env = json.loads(self._variables.read_text())
        expected = next((status for part, status in self.exits.items() if part in written), 0)
        assert status == expected, f"exit {status}: {text}\n{self.printed()}"
        assert shown is None or prints(shown, self.printed(), self.exact), f"$ {text}\n{self.printed()}"

    def _start(self, script):
        self._output = self._output.with_stem(str(int(self._output.stem) + 1))
        with self._output.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            shell = [BASH, "--norc", "-c", script]
            process = subprocess.Popen(shell, cwd=self.folder, env=self.env, start_new_session=True, **streams)
        self.callback(stop, process)
        return process


def stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
