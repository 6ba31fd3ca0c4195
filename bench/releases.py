"""This build beside an earlier release, in turns. Both run the earlier one's finance pack, and so no new feature."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from compare import HTTP, ONE_CALL, RULES, THREE, Figure, decisions, one_at_a_time, over_http, report
from servers import CURRENT, Build, output


def one_round(seconds: int, builds: dict[str, Build], policy: Path) -> Iterator[Figure]:
    for name, build in builds.items():
        yield THREE, f"spread, {name}", decisions(seconds, build=build, policy=policy)["rate"]
    for tier in ("R0", "R5"):
        for name, build in builds.items():
            yield ONE_CALL, f"{tier}, {name}", one_at_a_time(seconds // 2, tier, build, policy)
    for tier in ("R2", "R5"):
        for name, build in builds.items():
            tool = f"transfer_{tier.lower()}"
            yield HTTP, f"{tier}, {name}", over_http(seconds, RULES / "transfer.yaml", tool, build=build)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="the earlier release's binary")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "finance.yaml")
        output(options.earlier, "policy", "init", "--pack", "finance", "-o", policy)
        builds = {"earlier": Build(options.earlier), "this build": CURRENT}
        report(options.rounds, lambda: one_round(options.seconds, builds, policy))


if __name__ == "__main__":
    main()
