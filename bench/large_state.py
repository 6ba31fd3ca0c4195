"""The slowest call and the nodes' memory, with much live state on three nodes.

One agent fills sessions with facts, and keeps replacing them, so that snapshots and the replicas' comparison go on.
A quiet agent calls all the while. A thread times syncs of a small file on the same disk, for the disk's own share.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/large_state.py [MIB ...]
"""

import itertools
import json
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Event
from pathlib import Path

from faults.load import logged
from harness import Answer, Api, Cluster
from neighbours import MIB, POLICY, page, quiet_calls
from servers import Processes
from soak import resident_mib

SESSION_BYTES = int(3.8 * MIB)
REPORT = json.dumps({"ok": True, "result": page(SESSION_BYTES)}).encode()[1:]
SNAPSHOT = "wrote a snapshot"
SNAPSHOTS_EACH = 2
REPLACE_PAUSE_S = 0.2


def load(api: Api, session: int) -> Answer:
    decision = api.decide("load", session=f"s-{session}")
    if decision.status != 200:
        return decision
    return api.request("POST", "/v1/report", b'{"id":"%s",' % decision["id"].encode() + REPORT)


def keep_replacing(url: str, token: str, sessions: int, stop: Event) -> None:
    api = Api(url, token)
    for session in itertools.takewhile(lambda _: not stop.wait(REPLACE_PAUSE_S), itertools.cycle(range(sessions))):
        load(api, session).ok()


def slowest_sync_ms(path: Path, stop: Event) -> float:
    slowest = 0.0
    with path.open("wb", buffering=0) as file:
        while not stop.wait(0.01):
            started = time.monotonic()
            os.pwrite(file.fileno(), b"x" * 512, 0)
            os.fdatasync(file.fileno())
            slowest = max(slowest, time.monotonic() - started)
    return slowest * 1000


def measure(mib: int) -> dict[str, object]:
    with (
        Processes() as scratch,
        Cluster(scratch.folder / "c", POLICY, init=["--set", f"agent_bytes={1 << 31}"]) as cluster,
    ):
        node = cluster.start().leader()
        token, quiet = cluster.token("large"), node.api(cluster.token("quiet"))
        term, large, sessions = cluster.admin.get("/v1/status")["term"], node.api(token), 0
        while sum(agent["bytes"] for agent in cluster.admin.get("/v1/usage")["agents"]) < mib * MIB:
            load(large, sessions).ok()
            sessions += 1

        times: list[float] = []
        stop, errors, resident = multiprocessing.Event(), 0, 0.0
        replacer = multiprocessing.Process(target=keep_replacing, args=(node.url, token, sessions, stop))
        replacer.start()
        wanted = [len(logged(one, SNAPSHOT)) + SNAPSHOTS_EACH for one in cluster.nodes]
        with ThreadPoolExecutor(1) as pool:
            sync = pool.submit(slowest_sync_ms, scratch.folder / "sync", stop)
            while any(len(logged(one, SNAPSHOT)) < count for one, count in zip(cluster.nodes, wanted, strict=True)):
                more, failed = quiet_calls(quiet, 0.5)
                times, errors = times + more, errors + failed
                resident = max(resident, *(resident_mib(one.process.pid) for one in cluster.nodes))
            stop.set()
        replacer.join()
        assert replacer.exitcode == 0

        cluster.admin.post("/v1/settings", {"values": {"agent_bytes": mib * MIB}}).ok()
        started, refusal = time.monotonic(), load(large, sessions)
        return {
            "past the cap": f"{refusal.status} {refusal.code} in {(time.monotonic() - started) * 1000:.1f} ms",
            "calls, and errors": (len(times), errors),
            "median call, ms": round(statistics.median(times), 1),
            "slowest call, ms": round(max(times)),
            "slowest sync, ms": round(sync.result()),
            "most resident, MiB": round(resident),
            "last snapshot, ms": logged(node, SNAPSHOT)[-1]["took_ms"],
            "elections": cluster.admin.get("/v1/status")["term"] - term,
        }


def main() -> None:
    for mib in map(int, sys.argv[1:] or ["100", "1024"]):
        print(f"{mib} MiB of state")
        for name, value in measure(mib).items():
            print(f"  {name:<22}{value}", flush=True)


if __name__ == "__main__":
    main()
