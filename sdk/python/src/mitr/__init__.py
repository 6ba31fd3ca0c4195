"""Puts Python functions and agent frameworks behind a MITR gate."""

from .answers import Decision, Hold, Repair, RetryOf, Violation
from .client import AsyncClient, Client
from .errors import GateError, MitrError, Refused, Unavailable
from .gate import Gate

__all__ = [
    "AsyncClient",
    "Client",
    "Decision",
    "Gate",
    "GateError",
    "Hold",
    "MitrError",
    "Refused",
    "Repair",
    "RetryOf",
    "Unavailable",
    "Violation",
]
