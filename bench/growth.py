"""Restart time, snapshot time and resident memory of one node, at 100,000 records and at a million.

No cap drops an id in its first two minutes, so the node's clock is moved a minute on after each 20,000 calls. That is
as if they had come at 330 a second, so the cap is what bounds the ids. The calls are R0, which keep no other state.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/growth.py
"""

import statistics
import time

from compare import FINANCE
from faults.clock import Clock
from faults.load import logged
from harness import Cluster, Node, wait_for
from servers import Processes
from soak import resident_mib

RESTARTS = 7
SNAPSHOT = "wrote a snapshot"


def records(cluster: Cluster) -> int:
    return int(cluster.admin.get("/v1/status")["size"])


def restart_ms(node: Node) -> float:
    """From `kill -9` until it has applied its whole log. The wait for its own election is in that."""
    node.kill()
    started = time.monotonic()
    node.start().wait_ready()
    return (time.monotonic() - started) * 1000


def measure(cluster: Cluster, clock: Clock, size: int) -> dict[str, float]:
    """Goes on to the first snapshot past `size`, so that both measures are taken at the same point between two."""
    node, snapshots = cluster.nodes[0], None
    while snapshots is None or len(logged(node, SNAPSHOT)) == snapshots:
        seconds = 4 if snapshots is None else 1
        cluster.run("bench", "--tier", "R0", "--stream", "--rate", 5000, "--seconds", seconds)
        clock.advance(15 * seconds)
        if snapshots is None and records(cluster) >= size:
            snapshots = len(logged(node, SNAPSHOT))
    wait_for(lambda: cluster.run("journal", "tail", "-n", 1, status=None).returncode == 0)
    snapshot = logged(node, SNAPSHOT)[-1]
    return {
        "records": records(cluster),
        "journal, MiB": node.journal.stat().st_size / 2**20,
        "index, MiB": sum(path.stat().st_size for path in node.folder.glob("index/**/*")) / 2**20,
        "snapshot, MiB": snapshot["bytes"] / 2**20,
        "snapshot, ms": snapshot["took_ms"],
        "resident, MiB": resident_mib(node.process.pid),
        "restart, ms": statistics.median(restart_ms(node) for _ in range(RESTARTS)),
        "resident after it, MiB": resident_mib(node.process.pid),
    }


def main() -> None:
    with Processes() as scratch, Cluster(scratch.folder / "c", FINANCE, nodes=1) as cluster:
        clock = Clock(scratch.folder)
        cluster.nodes[0].env |= clock.env
        cluster.start()
        small, large = measure(cluster, clock, 100_000), measure(cluster, clock, 1_000_000)
    for name, value in small.items():
        print(f"{name:<24}{value:>10.0f}{large[name]:>10.0f}{large[name] / value:>8.2f}x")


if __name__ == "__main__":
    main()
