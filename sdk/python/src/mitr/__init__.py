"""Puts Python functions and agent frameworks behind a MITR gate."""

from .answers import Decision, Hold, Question, Repair, RetryOf, Violation
from .client import AsyncClient, Client
from .errors import Declined, GateError, MitrError, Refused, Unavailable
from .gate import Gate

__all__ = [
    "AsyncClient",
    "Client",
    "Decision",
    "Declined",
    "Gate",
    "GateError",
    "Hold",
    "MitrError",
    "Question",
    "Refused",
    "Repair",
    "RetryOf",
    "Unavailable",
    "Violation",
]
