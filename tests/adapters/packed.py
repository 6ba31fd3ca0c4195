"""The TypeScript package as a user gets it: packed, and installed outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT

# Deno gets only the rights that the docs name.
RUNTIMES = {
    "node": ["node"],
    "deno": ["deno", "run", "--quiet", "--no-prompt", "--allow-net=127.0.0.1", "--allow-read", "--allow-env"],
}


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not on the PATH")


class Project:
    """A user's folder, with the package and the programs in `typescript/`."""

    def __init__(self, folder):
        self.folder, source = folder / "project", folder / "source"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            # conda-forge's tsc finds its files by this.
            "CONDA_PREFIX": str(Path(need("tsc")).parents[1]),
            "DENO_NO_UPDATE_CHECK": "1",
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
        }
        shutil.copytree(ROOT / "sdk/typescript", source, ignore=shutil.ignore_patterns("dist", "node_modules", "*.tgz"))
        shutil.copytree(Path(__file__).with_name("typescript"), self.folder)
        (self.folder / "package.json").write_text("{}")
        self.run(need("npm"), "pack", source)
        self.run("npm", "install", "--no-audit", "--no-fund", *self.folder.glob("*.tgz"))
        shutil.rmtree(source)

    def run(self, *command, env=None):
        options = {"cwd": self.folder, "env": (env or {}) | self.env, "timeout": 240}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def command(self, runtime, program):
        need(runtime)
        return [*RUNTIMES[runtime], program]

    def start(self, runtime, program, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(self.command(runtime, program), cwd=self.folder, env=(env or {}) | self.env, **pipes)
