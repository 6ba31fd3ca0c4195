"""Evaluating a policy's matrix on a decision's facts, in three values. Unknown is `None`."""

import fractions
import math
import re
from typing import Any, Optional

from .lines import Record, require

SCALE = 10**18
BOUND = 10**38

# A truth value; a number, as an integer count of 10^-18; or a text, as a string that stands for it.
Value = Any


def scaled(text: str) -> int:
    require(re.fullmatch(r"-?[0-9]{1,21}(\.[0-9]{1,18})?", text), "a number in it is malformed")
    whole, _, fraction = text.partition(".")
    return int(whole + fraction.ljust(18, "0"))


def read_value(value: object) -> Value:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str) and not value.startswith("#"):
        return scaled(value)
    require(isinstance(value, (int, str)), "a value in it is malformed")
    return str(value)


def in_range(number: fractions.Fraction) -> Optional[int]:
    return int(number) if number.denominator == 1 and abs(number) < BOUND else None


def rounded(number: int, places: int, rounding: str) -> Optional[int]:
    require(places in range(19), "a rounding in it is malformed")
    step = 10 ** (18 - places)
    steps = fractions.Fraction(number, step)
    nearest = math.trunc(steps + fractions.Fraction(1 if number > 0 else -1, 2))
    ways = {"down": math.floor(steps), "up": math.ceil(steps), "toward_zero": math.trunc(steps), "nearest": nearest}
    return in_range(fractions.Fraction(ways[rounding] * step))


def glob_matches(glob: str, name: str) -> bool:
    reached = {0}
    for char in glob:
        if char == "*":
            reached = set(range(min(reached, default=len(name) + 1), len(name) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(name) and char in ("?", name[at])}
    return len(name) in reached


class Matrix:
    def __init__(self, matrix: Record) -> None:
        require(matrix["version"] in (1, 2), "its matrix has an unknown version")
        self.tools: list[Record] = matrix["tools"]
        self.exact = {tool["name"]: at for at, tool in enumerate(self.tools)}
        self.globs = [(name, at) for name, at in self.exact.items() if "*" in name or "?" in name]
        self.tables = [
            {tuple(map(read_value, keys)): read_value(value) for keys, value in table["rows"]}
            for table in matrix["tables"]
        ]

    def find(self, name: str) -> Optional[int]:
        if name in self.exact and "*" not in name and "?" not in name:
            return self.exact[name]
        return next((at for glob, at in self.globs if glob_matches(glob, name)), None)


class Call:
    """One tool's terms on one call's facts."""

    def __init__(self, matrix: Matrix, tool: Record, facts: list[object]) -> None:
        require(len(facts) == tool["inputs"], "it does not have one fact for each input")
        self.tables, self.tool = matrix.tables, tool
        self.facts: list[Value] = []
        self.given: dict[int, Value] = {}
        for fact, declared in zip(facts, tool["facts"]):
            if isinstance(fact, dict):
                require(declared["sort"] == "number", "a fact that is no number is withheld")
                self.given.update((int(at), read_value(result)) for at, result in fact.items())
            value = None if isinstance(fact, dict) else read_value(fact)
            sort = {bool: "bool", int: "number", str: "text"}.get(type(value), declared["sort"])
            require(sort == declared["sort"], f"its fact {declared['name']} is of the wrong sort")
            self.facts.append(value)

    def failed(self) -> list[str]:
        return [rule["name"] for rule in self.tool["rules"] if self.value(rule["term"]) is not True]

    def tier(self) -> int:
        for case in self.tool["tiers"]:
            holds = self.value(case["when"])
            if holds is None:
                break
            if holds:
                return int(case["is"])
        return max(int(case["is"]) for case in self.tool["tiers"])

    def value(self, term: Any) -> Value:
        if term == "tier":
            return self.tier() * SCALE
        [(name, operand)] = term.items()
        if name in ("const", "unknown"):
            return read_value(operand) if name == "const" else None
        if name == "fact":
            return self.facts[operand] if operand < len(self.facts) else None
        if name == "predicate":
            if operand not in self.given:
                self.given[operand] = self.value(self.tool["predicates"][operand])
            return self.given[operand]
        if name in ("and", "or"):
            values, decisive = [self.value(each) for each in operand], name == "or"
            return decisive if decisive in values else None if None in values else not decisive
        if name == "if":
            holds = self.value(operand[0])
            return None if holds is None else self.value(operand[1 if holds else 2])
        return self.strict(name, operand)

    def strict(self, name: str, operand: Any) -> Value:
        """The terms that any unknown operand makes unknown."""
        if name in ("not", "abs"):
            operands = [operand]
        elif name == "round":
            operands = [operand[2]]
        elif name in ("mul", "div", "rem"):
            operands = [{"const": operand[0]}, operand[1]]
        else:
            operands = operand[1] if name in ("lookup", "member") else operand
        values = tuple(self.value(each) for each in operands)
        if None in values:
            return None
        if name == "not":
            return not values[0]
        if name == "abs":
            return abs(values[0])
        if name == "round":
            return rounded(values[0], operand[0], operand[1])
        if name in ("lookup", "member"):
            table = self.tables[operand[0]]
            return table.get(values) if name == "lookup" else values in table
        a, b = values
        if name in ("eq", "lt", "le"):
            return a == b if name == "eq" else a < b if name == "lt" else a <= b
        if name in ("div", "rem") and a == 0:
            return None
        if name == "div":
            return in_range(fractions.Fraction(math.trunc(fractions.Fraction(b * SCALE, a))))
        if name == "rem":
            return b - a * math.trunc(fractions.Fraction(b, a))
        units = {"add": (a + b) * SCALE, "sub": (a - b) * SCALE, "mul": a * b}[name]
        return in_range(fractions.Fraction(units, SCALE))
