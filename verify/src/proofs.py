"""Checking that a cached proof comes from a call that Z3 proved on the same facts."""

from collections import OrderedDict
from typing import Optional

from .lines import Record, require

# Release 0.1 could cite a proof of any age. One that is older than so many others is taken on trust.
PROOFS_KEPT = 100_000


class Proofs:
    def __init__(self) -> None:
        # By seq: a hash of its policy and tool, and one of its facts unless some are withheld.
        self.proved: OrderedDict[int, tuple[int, Optional[int]]] = OrderedDict()
        self.forgotten_before = 0

    def check(self, record: Record, tool: Record) -> None:
        proof = record["proof"]
        is_proved = record["verdict"] == "allow" and proof.get("result") == "unsat"
        if proof["by"] != "cache" and not (is_proved and record["tier"] != "R5"):
            return
        # A cached proof leaves budgets out.
        # A proof rests only on which texts are equal, and that is all that a detached record tells of them.
        facts = [
            f"#{record['facts'].index(value)}" if isinstance(value, str) and value.startswith("#") else value
            for fact, value in zip(tool["facts"], record["facts"])
            if not (isinstance(fact["source"], dict) and "budget_used" in fact["source"])
        ]
        is_shown = not any(isinstance(value, dict) for value in facts)
        place, shown = hash((record["policy"], record["tool"])), hash(repr(facts)) if is_shown else None
        if proof["by"] == "cache":
            cited = self.proved.get(proof.get("from", -1))
            agrees = cited is not None and cited[0] == place and (None in (cited[1], shown) or cited[1] == shown)
            is_old = 0 <= proof.get("from", -1) < self.forgotten_before
            require(agrees or is_old, "the proof that it cites is not one of the same facts")
            return
        self.proved[record["seq"]] = place, shown
        if len(self.proved) > PROOFS_KEPT:
            self.forgotten_before = self.proved.popitem(last=False)[0] + 1
