"""Earlier releases, built from the git history."""

import dataclasses
import fcntl
import os
import subprocess
from pathlib import Path

import pytest

from harness.process import ROOT

COMMITS = {"0.1": "6cf93f424f2702de759b2ec47a2cec9fcdb82673"}
# What `make test` builds the dependencies with. A difference only costs time.
SAME_AS_TODAY = ["--features=tokio/test-util", "--config=profile.dev.package.validit.debug-assertions=false"]


@dataclasses.dataclass
class Release:
    source: Path
    binary: Path


def build(name):
    """Takes some minutes the first time."""
    folder, commit = ROOT / "target/releases" / name, COMMITS[name]
    release = Release(folder / "source", folder / "debug/mitr")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not release.binary.exists():
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
            if archive.returncode:
                pytest.skip(f"the git history lacks release {name}, commit {commit}")
            release.source.mkdir(exist_ok=True)
            subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=release.source, check=True)
            # The dependencies that are already built are used again, and only the binary lands apart.
            env = {"CARGO_BUILD_BUILD_DIR": ROOT / "target", "CARGO_TARGET_DIR": folder, "CARGO_INCREMENTAL": "0"}
            command = ["cargo", "build", "--locked", "--workspace", "--bins", *SAME_AS_TODAY]
            subprocess.run(command, cwd=release.source, env=os.environ | env, check=True)
    return release
