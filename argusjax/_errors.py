"""The errors that users see."""

import difflib
from collections.abc import Iterable


class RangeError(ValueError):
    """A written value is outside what the call accepts. The refused worlds are unchanged."""


class UnknownName(KeyError):
    """A `KeyError` that prints its message as it is."""

    def __init__(self, kind: str, name: object, known: Iterable[str], context: str = "") -> None:
        names = list(known)
        nearest = difflib.get_close_matches(str(name), names, n=3, cutoff=0)
        hint = f"nearest names: {', '.join(map(repr, nearest))}" if names else "there are none"
        super().__init__(f"{context}{context and ': '}no {kind} named {name!r}; {hint}")

    def __str__(self) -> str:
        return str(self.args[0])
