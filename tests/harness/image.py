"""A base for cluster/Dockerfile that needs no registry.

It holds this machine's own programs and libraries. In it `apt-get` does nothing, and `cargo` only copies the binary
that the other tests use.
"""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.process import BINARY

# All but curl are in every Debian image.
PROGRAMS = "sh base64 cat curl gzip install ls mkdir mktemp mv rm sed sleep sync tar tr".split()  # noqa: SIM905
STAND_INS = {"apt-get": "", "cargo": "install -D /built/mitr target/release/mitr"}


def need_docker():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        pytest.skip("no Docker engine answers")


def make_base(name, folder):
    programs = {f"bin/{program}": shutil.which(program) for program in PROGRAMS} | {"built/mitr": folder / "mitr"}
    subprocess.run(["strip", "-o", folder / "mitr", BINARY], check=True)
    libraries = re.findall(r"\s(/\S+) \(0x", subprocess.check_output(["ldd", *programs.values()], text=True))
    for program, script in STAND_INS.items():
        programs[f"bin/{program}"] = folder / program
        (folder / program).write_text(f"#!/bin/sh\n{script}\n")
        (folder / program).chmod(0o755)
    with tarfile.open(folder / "base.tar", "w") as archive:
        for inside, path in (programs | {library[1:]: library for library in libraries}).items():
            archive.add(Path(path).resolve(), inside)
    subprocess.run(["docker", "import", "--change", f"LABEL mitr.test={name}", folder / "base.tar", name], check=True)
