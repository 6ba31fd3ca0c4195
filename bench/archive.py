"""Disk use, searches, proofs and a new node's time to join, at 200,000 records and at two million, with an archive.

One voter archives to a folder, and then one to MinIO with object lock. A second member cannot reach the archive, and so
never cuts its journal. Each size is measured after a pause, so that `ids_max` bounds the state at both.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/archive.py [folder|s3]
"""

import itertools
import json
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from compare import FINANCE
from growth import records
from harness import Cluster, Node, wait_for
from harness.s3 import S3
from servers import Processes

MIB = 1 << 20
SEGMENT_BYTES, LOCAL_BYTES = 8 * MIB, 64 * MIB
SETTINGS = ["--set", f"segment_bytes={SEGMENT_BYTES}", "--set", f"local_bytes={LOCAL_BYTES}"]
SIZES = (200_000, 2_000_000)
SAMPLES = 21
# Every id is kept for so long.
IDS_KEPT_S = 120
# After the pause, enough for a few more segments and snapshots.
LAST_RECORDS = 80_000


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def add_node(cluster: Cluster) -> Node:
    return cluster.adopt(
        json.loads(cluster.run("cluster", "add", cluster.folder, "--no-vote", "--json").stdout)["name"]
    )


def median_ms(ask: Callable[[int], object], end: int) -> float:
    """Of records all over the archive."""
    times = []
    for seq in random.Random(1).sample(range(end), SAMPLES):
        started = time.monotonic()
        ask(seq)
        times.append(time.monotonic() - started)
    return statistics.median(times) * 1000


def fill(cluster: Cluster, size: int) -> None:
    while records(cluster) < size:
        cluster.run("bench", "--tier", "R0", "--stream", "--rate", 20_000, "--seconds", 1)


def measure(cluster: Cluster, size: int, stored: Path) -> dict[str, float]:
    node, admin = cluster.nodes[0], cluster.admin
    fill(cluster, size - LAST_RECORDS)
    time.sleep(IDS_KEPT_S)
    fill(cluster, size)
    wait_for(
        lambda: size_of(node.folder / "journal") < LOCAL_BYTES + 1.5 * SEGMENT_BYTES and not node.journal.exists(), 120
    )
    time.sleep(5)
    status, used = admin.get("/v1/archive").ok(), size_of(node.folder)
    parts = {f"  of that {name}/, MiB": size_of(node.folder / name) / MIB for name in ("journal", "index", "raft")}

    def page(seq: int) -> object:
        return admin.get(f"/v1/journal?kind=decision&limit=100&from={seq}").ok()

    started = time.monotonic()
    assert cluster.run("journal", "search", "--id", "none").stdout == ""
    whole_search_s = time.monotonic() - started
    joiner, started = add_node(cluster), time.monotonic()
    joiner.env = node.env
    joiner.start(cwd=cluster.folder).wait_ready(600)
    join_s = time.monotonic() - started
    cluster.run("cluster", "remove", joiner.name)
    joiner.kill()
    cluster.nodes.remove(joiner)
    return {
        "records": records(cluster),
        "a node's folder, MiB": used / MIB,
        **parts,
        "archive, bytes a record": size_of(stored) / status["archived"],
        "a page of 100, ms": median_ms(page, status["local_first"]),
        "a proof, ms": median_ms(lambda seq: admin.get(f"/v1/journal/inclusion?seq={seq}").ok(), status["local_first"]),
        "a search of all, ms": whole_search_s * 1000,
        "a new node joins, s": join_s,
    }


def run(folder: Path, url: str, env: dict[str, str], stored: Path) -> None:
    with Cluster(folder, FINANCE, nodes=1, init=SETTINGS) as cluster:
        cluster.nodes[0].env = cluster.env | env
        (folder / "archive").mkdir()
        cluster.nodes[0].start(cwd=folder).wait_ready()
        uncut = add_node(cluster)
        uncut.start(cwd=uncut.folder).wait_ready()
        cluster.run("journal", "archive", "--to", url)
        small, large = (measure(cluster, size, stored) for size in SIZES)
        cluster.run("journal", "export", "-o", folder / "export.jsonl", timeout=1800)
        uncut.wait_ready()
        with (folder / "export.jsonl").open("rb") as export, uncut.journal.open("rb") as whole:
            same = sum(
                1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(export, whole, strict=False))
            )
        assert same >= large["records"]
        print(f"{url}: the export's first {same} lines are those of the node that never cut")
        print(f"{'journal, bytes a record':<28}{uncut.journal.stat().st_size / same:>20.1f}")
    for name, value in small.items():
        print(f"{name:<28}{value:>10.1f}{large[name]:>10.1f}{large[name] / value:>8.2f}x")


def main(stores: list[str]) -> None:
    if "folder" in stores:
        with Processes() as scratch:
            # Each node sees its own working folder there.
            run(scratch.folder / "c", "file:///proc/self/cwd/archive", {}, scratch.folder / "c/archive")
    if "s3" in stores:
        with Processes() as scratch, S3(scratch.folder) as s3:
            run(scratch.folder / "c", "s3://journal/gate", s3.env(relayed=False), scratch.folder / "data/journal")


if __name__ == "__main__":
    main(sys.argv[1:] or ["folder", "s3"])
