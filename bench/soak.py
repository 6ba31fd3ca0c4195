"""etcd and three nodes at half of etcd's top rate for ten minutes each, and then the nodes at twice their own."""

import argparse
import itertools
import json
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import servers
from compare import FINANCE, agent_token, decisions, mitr_bench, puts
from servers import Served, ask

SAMPLES_A_MINUTE = 12
# The top rate is the best of these numbers of calls in flight.
IN_FLIGHT = (256, 1024, 2048)


def resident_mib(pid: int) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def term(cluster: Served) -> int:
    return max(int(ask(f"{url}/v1/status", token=cluster.token)["term"]) for url in cluster.urls)


def overload(cluster: Served, top: int, minutes: int) -> None:
    """The load generator falls behind its schedule, so another client times the answers, one call at a time."""
    token = agent_token(cluster)
    call = json.dumps({"session": "s", "tool": "get_balance", "args": {"account": "A-1"}})
    nodes = itertools.cycle([HTTPConnection(url.removeprefix("http://")) for url in cluster.urls])
    times: dict[int, list[float]] = defaultdict(list)
    with ThreadPoolExecutor(1) as pool:
        flags = ("--seconds", 60 * minutes, "--rate", 2 * top, "--concurrency", 12_000)
        flood = pool.submit(mitr_bench, cluster, cluster.urls, *flags)
        while not flood.done():
            node, start = next(nodes), time.perf_counter()
            node.request("POST", "/v1/decide", call, {"Authorization": f"Bearer {token}"})
            with node.getresponse() as response:
                response.read()
            times[response.status].append(1000 * (time.perf_counter() - start))
            time.sleep(0.02)
    result = flood.result()
    print(f"twice: {result['rate']:.0f} a second served, {result['rate'] / top:.2f} of the top rate")
    sent = (result["decisions"] + sum(result["errors"].values())) / result["seconds"]
    print(f"       {sent / top:.2f} of it sent; {result['decisions']} decisions, errors {result['errors']}")
    for status, ms in sorted(times.items()):
        print(f"       {len(ms)} timed with status {status}: median {statistics.median(ms):.0f} ms, most {max(ms):.0f}")
    print(f"       the largest node holds {max(map(resident_mib, cluster.pids)):.0f} MiB")


def steady(cluster: Served, rate: int, minutes: int) -> None:
    with ThreadPoolExecutor(1) as pool:
        flags = ("--seconds", 60 * minutes, "--rate", rate, "--concurrency", 1024)
        load = pool.submit(mitr_bench, cluster, cluster.urls, *flags)
        for minute in range(1, minutes + 1):
            samples = []
            for _ in range(SAMPLES_A_MINUTE):
                time.sleep(60 / SAMPLES_A_MINUTE)
                samples.append(max(map(resident_mib, cluster.pids)))
            print(f"minute {minute}: the largest node holds {min(samples):.0f} to {max(samples):.0f} MiB", flush=True)
    result = load.result()
    print(f"MITR: {result['rate']:.0f} a second, {result['latency_ms']['all']}, errors {result['errors']}")


def count_elections(load: Callable[[Served, int, int], None], rate: int, minutes: int) -> None:
    with servers.mitr(FINANCE, 3) as cluster:
        first_term = term(cluster)
        load(cluster, rate, minutes)
        print(f"elections: {term(cluster) - first_term}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--only", choices=["tail", "overload"])
    options = parser.parse_args()
    if options.only != "overload":
        top = round(max(puts(10, calls)["rate"] for calls in IN_FLIGHT))
        half = puts(60 * options.minutes, 1024, rate=top // 2)
        print(f"etcd's top rate: {top} a second; at half of it: {half}", flush=True)
        count_elections(steady, top // 2, options.minutes)
    if options.only != "tail":
        top = round(max(decisions(10, "--concurrency", calls)["rate"] for calls in IN_FLIGHT))
        print(f"MITR's top rate: {top} a second", flush=True)
        count_elections(overload, top, options.minutes)


if __name__ == "__main__":
    main()
