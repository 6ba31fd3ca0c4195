"""Verifying and searching a real journal, as one node grows it under `mitr bench`."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import servers
from compare import FINANCE, mitr_bench
from servers import BINARY, ROOT, Served, ask, output

SEARCHES = 20


def timed(*command: object) -> tuple[float, float]:
    """Its seconds, and the most MiB that one of its processes held."""
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def verify(journal: Path, records: int) -> None:
    script = ROOT / "verify/verify_chain_standalone.py"
    commands: dict[str, tuple[int, list[object]]] = {
        "rhash --sha256 --gost12-256": (3, ["rhash", "--sha256", "--gost12-256"]),
        "mitr journal verify": (3, [BINARY, "journal", "verify"]),
        "mitr journal verify --replay": (3, [BINARY, "journal", "verify", "--replay"]),
        "verify_chain_standalone.py --replay": (1, [sys.executable, script, "--replay", "--ledger"]),
    }
    for name, (rounds, command) in commands.items():
        seconds, mib = sorted(timed(*command, journal) for _ in range(rounds))[rounds // 2]
        print(f"  {name:<38}{seconds:8.2f} s {records / seconds:10,.0f} records a second {mib:6.0f} MiB", flush=True)


def search(cluster: Served, records: int) -> None:
    def page(**query: object) -> str:
        return f"{cluster.leader}/v1/journal?{urlencode(query)}"

    early = ask(page(kind="decision", **{"from": records // 10}), token=cluster.token)["records"][0]["record"]
    for name, url in {
        "by an early agent": page(agent=early["agent"]),
        "by tool": page(tool="wire_transfer"),
        "by time": page(until=early["ts"]),
        "by tool, verdict and time": page(tool="wire_transfer", verdict="deny", until=early["ts"]),
        "by an agent that has no record": page(agent="nobody"),
    }.items():
        times = []
        for _ in range(SEARCHES):
            start = time.perf_counter()
            found = len(ask(url, token=cluster.token)["records"])
            times.append(1000 * (time.perf_counter() - start))
        median, worst = statistics.median(times), max(times)
        print(f"  search {name:<31}{median:8.1f} ms, at worst {worst:.1f}, for {found} records", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[100_000, 1_000_000], help="the least records")
    sizes = parser.parse_args().sizes
    with servers.mitr(FINANCE, 1) as cluster, tempfile.TemporaryDirectory(dir=ROOT / "target") as folder:
        journal, env = Path(folder) / "journal.jsonl", {"MITR_URL": cluster.leader, "MITR_TOKEN": cluster.token}
        for size in sorted(sizes):
            while (lacking := size - ask(f"{cluster.leader}/v1/status", token=cluster.token)["size"]) > 0:
                mitr_bench(cluster, cluster.urls, "--seconds", 1 + lacking // 50_000, "--rate", min(lacking, 10_000))
            output(BINARY, "journal", "export", "-o", journal, env=env)
            records = int(output("wc", "-l", journal).split()[0])
            print(f"{records:,} records, {journal.stat().st_size / 2**20:,.0f} MiB", flush=True)
            search(cluster, records)
            verify(journal, records)


if __name__ == "__main__":
    main()
