"""Three nodes at half their top rate for ten minutes, and then at twice that rate."""

import argparse
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import servers
from compare import FINANCE, decisions, mitr_bench
from servers import Served, ask

SAMPLES_A_MINUTE = 12


def resident_mib(pid: int) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def term(cluster: Served) -> int:
    return max(int(ask(f"{url}/v1/status", token=cluster.token)["term"]) for url in cluster.urls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    minutes = parser.parse_args().minutes
    top = round(decisions(15)["rate"])
    print(f"top rate: {top} a second", flush=True)
    with servers.mitr(FINANCE, 3) as cluster, ThreadPoolExecutor(1) as pool:
        first_term = term(cluster)
        steady = pool.submit(
            mitr_bench, cluster, cluster.urls, "--seconds", 60 * minutes, "--rate", top // 2, "--concurrency", 1024
        )
        for minute in range(1, minutes + 1):
            samples = []
            for _ in range(SAMPLES_A_MINUTE):
                time.sleep(60 / SAMPLES_A_MINUTE)
                samples.append(max(map(resident_mib, cluster.pids)))
            print(f"minute {minute}: the largest node holds {min(samples):.0f} to {max(samples):.0f} MiB", flush=True)
        result = steady.result()
        print(f"half: {result['rate']:.0f} a second, {result['latency_ms']['all']}, errors {result['errors']}")
        print(f"elections: {term(cluster) - first_term}", flush=True)
        result = mitr_bench(cluster, cluster.urls, "--seconds", 20, "--rate", 2 * top, "--concurrency", 12_000)
        print(f"twice: {result['rate']:.0f} a second served, {result['rate'] / top:.2f} of the top rate")
        print(f"       errors {result['errors']}, latency {result['latency_ms']}")
        print(f"       the largest node holds {max(map(resident_mib, cluster.pids)):.0f} MiB")
        print(f"elections: {term(cluster) - first_term}")


if __name__ == "__main__":
    main()
