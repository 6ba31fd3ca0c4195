"""Keeps what this release stores, for test_stored.py. Run it once for each release that changes a format:

    PYTHONPATH=tests python tests/stored/make.py tests/stored/RELEASE

It takes two minutes, the wait for a snapshot. The keys and tokens that it keeps open nothing but these files.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from faults.load import logged
from harness import Cluster, wait_for
from stored.state import POLICY, act


def main(kept):
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch, "c"), POLICY, nodes=1) as cluster:
        node = cluster.start().nodes[0]
        parts = {"snapshot": act(cluster, "snapshot")}
        wait_for(lambda: logged(node, "wrote a snapshot"), 200)
        parts["log"] = act(cluster, "log")
        cluster.run("cluster", "backup", kept / "backup")
        node.terminate()

        shutil.copytree(node.folder, kept / "n1", ignore=shutil.ignore_patterns("*.key", "*.pem", "index"))
        (kept / "backup/cluster.key").unlink()
        for segment in kept.glob("n1/raft/log/*"):
            # Most of the space that the log prepared is left out.
            segment.write_bytes(segment.read_bytes().rstrip(b"\0") + bytes(256))
        keys = {name: (node.folder / name).read_text() for name in ("cluster.key", "signing.key")}
        facts = {"time": int(time.time()), "admin": cluster.admin_token, "keys": keys, "parts": parts}
        (kept / "test-only-keys.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
