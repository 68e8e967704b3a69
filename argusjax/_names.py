"""Lists of names, in which shell patterns stand for all the names that they match."""

from collections import Counter
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from argusjax._errors import UnknownName

Names = str | Iterable[str]


def matching(kind: str, given: Names, known: Collection[str], context: str = "") -> list[str]:
    """Return the names in the order given. A pattern adds its matches in the order of `known`.

    A name that is known is never taken as a pattern, so it may hold any character.
    """
    listed = [given] if isinstance(given, str) else list(given)
    for name, count in Counter(listed).items():
        if count > 1:
            raise ValueError(f"{name!r} is listed {count} times; list each name once")
    found: dict[str, None] = {}
    for item in listed:
        matches = [item]
        if item not in known:
            matches = [name for name in known if isinstance(item, str) and fnmatchcase(name, item)]
        if not matches:
            raise UnknownName(kind, item, known, context)
        found |= dict.fromkeys(matches)
    return list(found)
