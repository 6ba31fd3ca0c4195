import contextlib
import os
import random
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("MITR_BIN", ROOT / "target/debug/mitr")).absolute()
PORT_BLOCK = 200


def environment(**extra):
    """This process's, less any cluster, collector or bucket of the user's own, and with no public calendar."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("MITR_", "OTEL_", "AWS_"))}
    return {**kept, "MITR_CALENDARS": "none", **extra}


def shell_environment(**extra):
    """For commands as the docs show them, which find `mitr` on the PATH."""
    return environment(PATH=f"{BINARY.parent}:{os.environ['PATH']}", **extra)


def mitr(*args, env=None, status=0, timeout=120, binary=BINARY, **options):
    """Runs a command, and checks its exit status unless `status` is None."""
    command = [binary, *map(str, args)]
    done = subprocess.run(
        command, env=environment(**(env or {})), capture_output=True, text=True, timeout=timeout, **options
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def shown(page, start):
    """The block of shell lines on a page of the docs that starts so."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return next(block for block in blocks if block.startswith(start))


def shared(path):
    """A file of the shared test data."""
    if "MITR_TESTDATA" not in os.environ:
        pytest.skip("MITR_TESTDATA is not set")
    return Path(os.environ["MITR_TESTDATA"]).resolve() / path


def wait_for(condition, timeout=30, what=None):
    """Returns the first true value of `condition()`. A refused connection counts as false."""
    deadline = time.monotonic() + timeout
    while True:
        with contextlib.suppress(ConnectionError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.05)


def can_listen(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def reserve_ports(blocks=range(10_000, 32_000, PORT_BLOCK)):
    """The first of 200 free ports, below the ephemeral range, that no other run of these tests will take."""
    for first in random.SystemRandom().sample(blocks, len(blocks)):
        last = first + PORT_BLOCK - 1
        with socket.socket() as claim:
            try:
                claim.bind(("127.0.0.1", last))
            except OSError:
                continue
            # A server may outlive its claim, or be none of ours.
            if all(map(can_listen, range(first, last))):
                yield first
                return
    raise AssertionError("no block of ports is free")
