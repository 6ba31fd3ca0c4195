"""Keeping only what is live."""

from collections.abc import Callable
from typing import Any


class Expiring(dict[Any, Any]):
    """Drops what is over each time it has doubled, so that memory follows the live state and not the file."""

    kept = 512

    def sweep(self, is_over: Callable[[Any], bool]) -> None:
        if len(self) > 2 * self.kept:
            for key in [key for key, value in self.items() if is_over(value)]:
                del self[key]
            self.kept = max(len(self), 512)
