"""Making segments, and reading them as an auditor does."""

import gzip
import json
import random
import string

from harness import wait_for

SMALL = ["--set", "segment_bytes=65536"]


def end_segment(cluster):
    """Records a little more than a segment of refusals with long names, and waits for a checkpoint after them."""
    if not hasattr(cluster, "filler"):
        cluster.filler = cluster.token(f"filler-{cluster.port}")
    api, long = cluster.running[0].api(cluster.filler), "x" * 200
    for _ in range(54):
        api.decide(long, {"pad": long}, long, id=long + "".join(random.choices(string.ascii_lowercase, k=20))).ok()
    cluster.admin.post("/v1/journal/checkpoint").ok()


def status(cluster, node=None):
    return (node or cluster.running[0]).api(cluster.admin_token).get("/v1/archive")


def await_dropped(cluster, past, nodes=None):
    """Waits until the nodes keep no record up to `past`."""
    for node in nodes or cluster.running:
        wait_for(
            lambda node=node: status(cluster, node).get("local_first", 0) > past and not node.journal.exists(),
            120,
            f"{node.name} to drop record {past}",
        )


def names(folder):
    return sorted(path.name.removesuffix(".jsonl.gz") for path in folder.glob("*.jsonl.gz"))


def joined(folder):
    return b"".join(gzip.decompress((folder / f"{name}.jsonl.gz").read_bytes()) for name in names(folder))


def preface(folder, name):
    """The label, the header and the entries."""
    return [json.loads(line) for line in gzip.decompress((folder / f"{name}.preface.gz").read_bytes()).splitlines()]


def files_with(text, *folders):
    """The files that hold a text, compressed or not."""

    def holds(path):
        try:
            data = path.read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            return False
        return text.encode() in (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)

    return [path for folder in folders for path in folder.rglob("*") if holds(path)]
