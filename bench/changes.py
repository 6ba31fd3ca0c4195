"""What lists and a candidate policy cost, on three nodes.

A load is timed as a user would time it: the whole command, with the reading of its file.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/changes.py [ROWS]
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Api, Cluster
from servers import Processes
from soak import resident_mib

POLICY = """
policy: payments
lists:
  small: {keys: iban}
  large: {keys: iban}
tools:
  look: {tier: R0}
  in_small: {tier: R0, rules: {clear: "!args.ibans.exists(iban, iban in lists.small)"}}
  in_large: {tier: R0, rules: {clear: "!args.ibans.exists(iban, iban in lists.large)"}}
  pay:
    tier: R5
    args: {payee: {type: string}, amount: {type: integer, minimum: 1}}
    rules: {small: args.amount <= 1000 || signed('director') >= 1}
budgets:
  daily: {tools: [pay], window: day, spend: args.amount, limit: 1000000000}
"""
BUDGET = "  payee: {tools: [pay], per: [args.payee], window: day, spend: args.amount, limit: %d}\n"
CANDIDATES = {"none": None, "that agrees": POLICY + BUDGET % 1_000_000, "that differs": POLICY + BUDGET % 0}
LOOK_UPS = 1000
ROUNDS = 5
CALLS = 400


def iban(number: int) -> str:
    return f"DE{number % 97:02}{number:018}"


def call_ms(api: Api, tool: str, args: object = None) -> float:
    started = time.monotonic()
    assert api.decide(tool, args).ok()["proceed"]
    return (time.monotonic() - started) * 1000


def load(cluster: Cluster, quiet: Api, name: str, numbers: range, file: Path) -> str:
    file.write_text("name,iban\n" + "".join(f"Holder {number},{iban(number)}\n" for number in numbers))
    times: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        started = time.monotonic()
        loading = pool.submit(cluster.run, "list", "load", name, file, timeout=600)
        while not times or not loading.done():
            times.append(call_ms(quiet, "look"))
            time.sleep(0.005)
        took = time.monotonic() - started
        loading.result()
    cluster.nodes[0].wait_ready()
    line = [line for line in cluster.nodes[0].journal.read_bytes().splitlines() if b'"kind":"list"' in line][-1]
    calls = f"{len(times)} calls meanwhile, median {statistics.median(times):.1f} ms, slowest {max(times):.0f} ms"
    return f"{took:.2f} s, {len(line) + 1} bytes of journal; {calls}"


def lists(cluster: Cluster, agent: Api, rows: int, file: Path) -> None:
    load(cluster, agent, "small", range(1000), file)
    before = resident_mib(cluster.nodes[0].process.pid)
    print(f"load {rows} rows:", load(cluster, agent, "large", range(rows), file))
    print("change 100 rows:", load(cluster, agent, "large", range(50, rows + 50), file))
    print(f"a node grew by {resident_mib(cluster.nodes[0].process.pid) - before:.0f} MiB")
    times: dict[str, list[float]] = {"look": [], "in_small": [], "in_large": []}
    for turn in range(CALLS):
        absent = {"ibans": [iban(2 * rows + turn * LOOK_UPS + number) for number in range(LOOK_UPS)]}
        for tool, found in times.items():
            found.append(call_ms(agent, tool, absent))
    for tool, size in [("in_small", 1000), ("in_large", rows)]:
        further_ms = statistics.median(times[tool]) - statistics.median(times["look"])
        print(f"a look-up in {size} rows: {further_ms * 1000 / LOOK_UPS:.2f} µs")


def processor_s(cluster: Cluster) -> float:
    threads = [task for node in cluster.nodes for task in Path(f"/proc/{node.process.pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in threads) / 1e9


def candidates(cluster: Cluster, agent: Api) -> None:
    found: dict[str, list[tuple[float, float, float]]] = {name: [] for name in CANDIDATES}
    for _ in range(ROUNDS):
        for name, source in CANDIDATES.items():
            cluster.admin.post("/v1/policy/candidate/drop")
            if source:
                cluster.admin.post("/v1/policy/candidate", {"source": source}).ok()
            call_ms(agent, "look")
            journal = cluster.leader().journal
            size, used = journal.stat().st_size, processor_s(cluster)
            times = [call_ms(agent, "pay", {"payee": f"P-{n % 50}", "amount": 1 + n}) for n in range(CALLS)]
            used, size = processor_s(cluster) - used, journal.stat().st_size - size
            found[name].append((statistics.median(times), used / CALLS * 1e6, size / CALLS))
            assert not source or cluster.admin.get("/v1/policy/candidate")["compared"] >= CALLS
    for name, rounds in found.items():
        median_ms, processor_us, size_each = map(statistics.median, zip(*rounds, strict=True))
        print(f"candidate {name}: {median_ms:.3f} ms, {processor_us:.0f} µs of processor, {size_each:.0f} bytes a call")


def main() -> None:
    with Processes() as scratch, Cluster(scratch.folder / "c", POLICY) as cluster:
        agent = cluster.start().leader().api(cluster.token("payer"))
        candidates(cluster, agent)
        cluster.admin.post("/v1/policy/candidate/drop").ok()
        lists(cluster, agent, int(sys.argv[1]) if sys.argv[1:] else 1_000_000, scratch.folder / "list.csv")


if __name__ == "__main__":
    main()
