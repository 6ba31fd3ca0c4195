"""Three voters and a non-voter with 70 ms between any two: elections, and what a decision costs at each.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/regions.py [SECONDS]
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from faults.load import POLICY
from harness import Api, Cluster, wait_for
from servers import Processes

ROUND_TRIP_MS = 70


def latencies_ms(api: Api, seconds: float) -> list[float]:
    """Of R5 calls, one after another. Each is proved, and spends from a budget that all nodes share."""
    taken, end = [], time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        assert api.decide("pay", {"amount": 1}).ok()["proceed"]
        taken.append((time.monotonic() - started) * 1000)
    return taken


def main(seconds: float) -> None:
    policy = POLICY.replace("limit: 250", "limit: 1000000000")
    init = ["--region", "a,b,c", "--prefer-region", "a"]
    with Processes() as scratch, Cluster(scratch.folder / "c", policy, init=init, links=True) as cluster:
        cluster.start().run("cluster", "add", cluster.folder, "--region", "d", "--no-vote")
        cluster.adopt("n4")
        for node in cluster.nodes:
            node.kill()
        cluster.relay()
        for link in cluster.links.values():
            link.delay = ROUND_TRIP_MS / 2000
        token = cluster.start().token("agent")
        wait_for(lambda: cluster.leader().name == "n1", 60)
        term = cluster.admin.get("/v1/status")["term"]

        with ThreadPoolExecutor(len(cluster.nodes)) as pool:
            results = list(pool.map(lambda node: latencies_ms(node.api(token), seconds), cluster.nodes))

        statuses = [node.api(token).get("/v1/status") for node in cluster.nodes]
        print(f"{seconds:.0f} s, elections: {max(status['term'] for status in statuses) - term}")
        for role, trips, taken in zip(["leader", "voter", "voter", "non-voter"], [1, 2, 2, 2], results, strict=True):
            allowed, percentiles = trips * ROUND_TRIP_MS, statistics.quantiles(taken, n=100)
            p50, p99 = percentiles[49], percentiles[98]
            print(
                f"{role:<10} {len(taken)} calls, {trips} x {ROUND_TRIP_MS} ms allowed: "
                f"median {p50:.1f} ms ({p50 / allowed:.2f}x), p99 {p99:.1f} ms ({p99 / allowed:.2f}x)"
            )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 600)
