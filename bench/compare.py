"""The product beside etcd and OPA. They take turns, on fresh servers, and each figure is a median of the rounds."""

import argparse
import json
import re
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import servers
from plot import bars
from servers import BINARY, CURRENT, ROOT, Build, Served, ask, output

RULES = ROOT / "bench/rules"
FINANCE = ROOT / "policies/finance.yaml"
AGENT = {"role": "treasurer", "accounts": ["A-1", "A-2", "A-3"]}
THREE, ONE_CALL, HTTP, TOOLS, BUDGET = (
    "Three nodes, 256 in flight (a second)",
    "One at a time through the leader (median ms)",
    "One process over HTTP, 64 connections (a second)",
    "One node over HTTP, calls spread over all tools (a second)",
    "R5 only, three nodes, 256 in flight (a second)",
)

# The measure, what was measured, and its figure.
Figure = tuple[str, str, float]


def mitr_bench(cluster: Served, urls: list[str], *flags: object) -> Any:
    return json.loads(output(BINARY, "bench", "--json", *flags, env=cluster.as_admin(*urls)))


def decisions(
    seconds: int, *flags: object, leader_only: bool = False, build: Build = CURRENT, policy: Path = FINANCE
) -> Any:
    with servers.mitr(policy, 3, build) as cluster:
        result = mitr_bench(cluster, [cluster.leader] if leader_only else cluster.urls, "--seconds", seconds, *flags)
    if result["errors"]:
        raise RuntimeError(f"some calls got no verdict: {result['errors']}")
    return result


def puts(seconds: int, concurrency: int, leader_only: bool = False, rate: int = 0) -> Any:
    program = next(path for path in (BINARY.parent / "examples/etcd_put", BINARY.parent / "etcd_put") if path.exists())
    with servers.etcd() as cluster:
        return json.loads(
            output(program, cluster.leader if leader_only else ",".join(cluster.urls), seconds, concurrency, rate)
        )


def wrk(seconds: int, url: str, template: str, token: str, verdict: str, tools: int = 1) -> float:
    """First shows that the server allows a good transfer and refuses a bad one."""
    for amount, allowed in ((5, True), (500001, False)):
        args = json.dumps({"account": "A-1", "payee": "P-1", "currency": "RUB", "amount": amount})
        if ask(url, json.loads(template.replace("#", "1") % args), token)[verdict] is not allowed:
            raise RuntimeError(f"{url} is wrong about {args}")
    header = ["-H", f"Authorization: Bearer {token}"] if token else []
    said = output(
        "wrk", "-t1", "-c64", f"-d{seconds}s", *header, "-s", RULES / "transfer.lua", url, "--", template, tools
    )
    rate = re.search(r"Requests/sec:\s+(\S+)", said)
    if rate is None or "Non-2xx" in said or "Socket errors" in said:
        raise RuntimeError(said)
    return float(rate[1])


def agent_token(cluster: Served) -> str:
    made = ask(f"{cluster.leader}/v1/tokens", {"name": "a", "kind": "agent", "attrs": AGENT}, cluster.token)
    return str(made["token"])


def over_http(seconds: int, policy: Path, tool: str, tools: int = 1, build: Build = CURRENT) -> float:
    with servers.mitr(policy, 1, build) as node:
        token = agent_token(node)
        template = f'{{"session":"s","tool":"{tool}","args":%s}}'
        return wrk(seconds, f"{node.leader}/v1/decide", template, token, "proceed", tools)


def one_at_a_time(seconds: int, tier: str, build: Build = CURRENT, policy: Path = FINANCE) -> float:
    result = decisions(seconds, "--concurrency", 1, "--tier", tier, leader_only=True, build=build, policy=policy)
    return float(result["latency_ms"]["all"]["p50"])


def one_round(seconds: int) -> Iterator[Figure]:
    for where, leader_only in (("spread over the nodes", False), ("all to the leader", True)):
        yield THREE, f"etcd puts, {where}", puts(seconds, 256, leader_only)["rate"]
        yield THREE, f"MITR decisions, {where}", decisions(seconds, leader_only=leader_only)["rate"]
    yield THREE, "MITR by the Rust client's default, spread", decisions(seconds, "--stream")["rate"]
    if plain := servers.plain_processor():
        for where, leader_only in (("spread", False), ("to the leader", True)):
            rate = decisions(seconds, leader_only=leader_only, build=plain)["rate"]
            yield THREE, f"MITR without SHA and GFNI, {where}", rate

    yield ONE_CALL, "etcd put", puts(seconds // 2, 1, leader_only=True)["latency_ms"]["all"]["p50"]
    for tier in ("R0", "R5"):
        yield ONE_CALL, f"MITR {tier}", one_at_a_time(seconds // 2, tier)

    with servers.opa(RULES / "transfer.rego") as opa:
        template = f'{{"input":{{"agent":{json.dumps(AGENT)},"args":%s}}}}'
        yield HTTP, "OPA, no log", wrk(seconds, f"{opa.leader}/v1/data/transfer/allow", template, "", "result")
    for tier, name in (("r2", "MITR R2, journal synced"), ("r5", "MITR R5, proved and synced")):
        yield HTTP, name, over_http(seconds, RULES / "transfer.yaml", f"transfer_{tier}")

    for tools in (10, 1000):
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as policy:
            copies = "".join(f"  transfer_{number + 1}: *transfer\n" for number in range(tools))
            Path(policy.name).write_text((RULES / "transfer.yaml").read_text() + copies)
            yield TOOLS, f"MITR R2, {tools:,} tools", over_http(seconds, Path(policy.name), "transfer_#", tools)

    yield BUDGET, "MITR, 96 budgets", decisions(seconds, "--tier", "R5")["rate"]
    yield BUDGET, "MITR, one budget", decisions(seconds, "--tier", "R5", "--shared-budget")["rate"]


def shown(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}"


def report(rounds: int, measure_all: Callable[[], Iterator[Figure]]) -> dict[str, dict[str, list[float]]]:
    """Prints a table of the rounds, and gives their figures."""
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(1, rounds + 1):
        for measure, name, figure in measure_all():
            figures[measure][name].append(figure)
            print(f"round {number}: {name}: {shown(figure)}", flush=True)
    print("\n| Measure | Of | Median | Least to most |\n|---|---|---:|---:|")
    for measure, rows in figures.items():
        for place, (name, runs) in enumerate(rows.items()):
            spread = f"{shown(min(runs))} to {shown(max(runs))}"
            print(f"| {'' if place else measure} | {name} | {shown(statistics.median(runs))} | {spread} |")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--plot", type=Path, default=ROOT / "target/performance.svg")
    options = parser.parse_args()
    options.plot.write_text(bars(report(options.rounds, lambda: one_round(options.seconds)), shown))
    print(f"\nThe plot is {options.plot}")


if __name__ == "__main__":
    main()
