"""Naming a scene's behaviours in a file, and giving each its function back without a guess."""

import hashlib
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from argusjax._scene.declarations import Declarations

Update = Callable[[Any], object]
Behaviors = Sequence[Update] | Sequence[tuple[str, Update]] | Mapping[str, Update] | None
_MOST_DIGESTED = 2**24  # A function that captures more bytes than this gets no digest.


def described(behaviors: Sequence[tuple[str, Update]]) -> Any:
    """Return what a file keeps of each entity's behaviour."""
    marks = _marks([update for _, update in behaviors])
    pairs = zip(behaviors, marks, strict=True)
    return [(entity, _name_of(update), mark) for (entity, update), mark in pairs]


class _Saved(NamedTuple):
    """A behaviour in a file. Those with the same name and mark were the same function."""

    entity: str
    name: str
    mark: str | None = None  # Older files have none.


def with_behaviors(what: str, scene: Declarations, given: Behaviors) -> Declarations:
    """Give each saved behaviour its function, and refuse wherever that would be a guess."""
    rows: Any = scene.behaviors
    saved = [_Saved(*map(str, row[:3])) for row in rows]
    if not isinstance(given, Mapping | Sequence | None) or isinstance(given, str):
        raise TypeError(f"behaviors is {given!r}; give a list of functions, or a dict by name")
    items: list[Any] = list(given.values() if isinstance(given, Mapping) else given or ())
    if all(map(callable, items)):
        keys = list(given) if isinstance(given, Mapping) else list(map(_name_of, items))
        found = _by_name(saved, given) if isinstance(given, Mapping) else _from_list(saved, items)
    elif not isinstance(given, Mapping) and all(map(_is_pair, items)):
        keys, found = [entity for entity, _ in items], _by_entity(saved, items)
    else:
        raise TypeError(
            f"behaviors is {given!r}; give functions of one argument, ctx, or a list of "
            "(entity, function) pairs"
        )
    if isinstance(found, list):
        entities = [each.entity for each in saved]
        return replace(scene, behaviors=list(zip(entities, found, strict=True)))
    if not saved:
        raise ValueError(f"{what} was saved with no behaviours; leave behaviors= out")
    listed = ", ".join(f"{each.name!r} on {each.entity!r}" for each in saved)
    pairs = ", ".join(f"({each.entity!r}, ...)" for each in saved[:3]) + ", ..." * (len(saved) > 3)
    raise ValueError(
        f"{what} was saved with the behaviours {listed}, and behaviors= has {keys or 'none'}; "
        f"{found}, so give Simulation.load each entity with its function: behaviors=[{pairs}]"
    )


def _by_entity(saved: list[_Saved], pairs: list[tuple[str, Update]]) -> list[Update] | str:
    """Return a function for each saved behaviour, or why there is none, as the next two do."""
    if sorted(entity for entity, _ in pairs) != sorted(each.entity for each in saved):
        return "those are not the same entities"
    queues: dict[str, list[Update]] = {}
    for entity, update in pairs:
        queues.setdefault(entity, []).append(update)
    return [queues[each.entity].pop(0) for each in saved]


def _by_name(saved: list[_Saved], given: Mapping[str, Update]) -> list[Update] | str:
    if given.keys() != {each.name for each in saved}:
        return "a dict goes by the functions' names, and those differ"
    for name, update in given.items():
        if not _serves_all(saved, name, update):
            return f"the name {name!r} may stand for different functions"
    return [given[each.name] for each in saved]


def _from_list(saved: list[_Saved], given: list[Update]) -> list[Update] | str:
    """Match by name, and by digest among functions of one name. Order alone proves nothing."""
    keys = list(zip(map(_name_of, given), _marks(given), strict=True))
    functions = dict(zip(keys, given, strict=True))
    sole = {}
    for name in {name for name, _ in functions}:
        first, *others = (key for key in functions if key[0] == name)
        if not others and _serves_all(saved, name, functions[first]):
            sole[name] = first
    # A mark that is a number only counts functions, and says nothing about which is which.
    digested = {key: key for key in functions if not key[1].isdecimal()}
    known: list[Any] = [
        sole.get(name) or digested.get((name, mark or "")) for _, name, mark in saved
    ]
    if set(known) == set(functions):
        return [functions[key] for key in known]
    if len(given) == len(saved):
        # One new function may stand in for the rest, if all the known ones are in their places.
        rest = [key for key, match in zip(keys, known, strict=True) if key != match]
        if len(set(rest)) == 1 and len(rest) == known.count(None):
            return given
    for each, match in zip(saved, known, strict=True):
        if match is None and each.name in dict(keys):
            return f"nothing shows which function named {each.name!r} is that of {each.entity!r}"
    if len(given) == len(saved):
        return "the names do not show which is whose"
    return "behaviours are code, which a file does not hold"


def _serves_all(saved: list[_Saved], name: str, update: Update) -> bool:
    """Return whether one function can stand for all the saved behaviours of this name."""
    marks = [each.mark for each in saved if each.name == name]
    if len(marks) > 1 and None in marks:
        # The file does not say, but a module has only one function of each name.
        return isinstance(update, FunctionType) and "<" not in update.__qualname__
    return len(set(marks)) == 1


def _is_pair(item: Any) -> bool:
    is_two = isinstance(item, tuple | list) and len(item) == 2
    return is_two and isinstance(item[0], str) and callable(item[1])


def _name_of(update: Any) -> str:
    # A `partial` is named after the function that it wraps.
    update = getattr(update, "func", update)
    return str(getattr(update, "__name__", type(update).__name__))


def _marks(updates: list[Update]) -> list[str]:
    """Tell functions of one name apart: by a digest where they have one, and else by a number."""
    # Each look-up of a method makes a new object, but those are equal.
    keys = [
        (_name_of(each), each if isinstance(each, MethodType) else id(each)) for each in updates
    ]
    namesakes: dict[str, dict[Any, Update]] = {}
    for key, update in zip(keys, updates, strict=True):
        namesakes.setdefault(key[0], {})[key] = update
    marks = {
        key: (_digest(update) if len(group) > 1 else None) or str(number)
        for group in namesakes.values()
        for number, (key, update) in enumerate(group.items())
    }
    return [marks[key] for key in keys]


def _digest(update: Update) -> str | None:
    """Return a hash of a function's code and of all that it captures, if those can be read."""
    hashed = _Hash()
    pickler = _CodePickler(hashed, protocol=4)
    pickler.fast = True  # Equal values then give equal bytes, be they one object or two.
    try:
        pickler.dump(update)
    except Exception:  # A captured object may raise anything, and that must not stop a save.
        return None
    return f"sha256:{hashed.state.hexdigest()}"


class _Hash:
    """A file that keeps only the hash of what is written to it."""

    def __init__(self) -> None:
        self.state, self._size = hashlib.sha256(), 0

    def write(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > _MOST_DIGESTED:
            raise OverflowError("the function captures too much to hash")
        self.state.update(data)


class _CodePickler(pickle.Pickler):
    """This pickles functions by their contents. What it writes is hashed, and never loaded."""

    def reducer_override(self, value: Any) -> Any:
        parts: list[Any]
        if isinstance(value, FunctionType):
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            parts = [value.__module__, value.__code__, captured, defaults, vars(value)]
        elif isinstance(value, CodeType):
            parts = [value.co_code, value.co_consts, value.co_names]
        elif isinstance(value, MethodType):
            parts = [value.__func__, value.__self__]
        elif isinstance(value, ModuleType):
            parts = [value.__name__]
        else:
            return NotImplemented
        return tuple, (parts,)
