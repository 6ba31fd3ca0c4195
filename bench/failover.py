"""How long decisions stop when the leader is killed, and when it is asked to stop.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/failover.py [ROUNDS]
"""

import random
import signal
import statistics
import sys
import time

from compare import FINANCE
from harness import Cluster
from servers import Processes


def outage_ms(cluster: Cluster, token: str, ending: signal.Signals) -> float:
    """The slowest call at a follower, from the signal until the old leader is gone and a later call is answered."""
    leader, api = cluster.leader(), cluster.followers()[0].api(token)

    def call_s() -> float:
        started = time.monotonic()
        assert api.decide("get_balance", {"account": "A-1"}).ok()["proceed"]
        return time.monotonic() - started

    for _ in range(random.randrange(500, 1000)):
        call_s()
    leader.process.send_signal(ending)
    slowest, gone = 0.0, False
    while not gone:
        gone = not leader.running
        slowest = max(slowest, call_s())
    cluster.start()
    return slowest * 1000


def main(rounds: int) -> None:
    with Processes() as scratch, Cluster(scratch.folder / "c", FINANCE) as cluster:
        token = cluster.start().token("agent", role="clerk", accounts=["A-1"])
        for ending in (signal.SIGKILL, signal.SIGTERM):
            taken = [outage_ms(cluster, token, ending) for _ in range(rounds)]
            print(f"{ending.name} x {rounds}: median {statistics.median(taken):.0f} ms, worst {max(taken):.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
