"""Deciding what the way back needs, and whether to store it or to compute it again.

Arithmetic costs less than the memory that its intermediate values would fill. So each body is run
again just before its own way back, and only these go on its *tape*: a loop's carry, or just the
rows that it reads from that, and the results of searches, which `derivatives.kept` marks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from argusjax._backend.reverse.flow import Body, Slot, Step
from argusjax._backend.reverse.operations import READS_ROWS, pullback
from argusjax._math.derivatives import KEPT


def plan(body: Body, varied: list[Slot], given: list[Slot]) -> None:
    """Plan the way from the cotangents of the `given` outputs to those of the `varied` inputs."""
    users = defaultdict(list)
    for slot in (useful := _reached(given, lambda slot: slot.sources)):
        for source in slot.sources:
            users[source].append(slot)
    for slot in _reached(filter(useful.__contains__, varied), users.__getitem__):
        slot.is_active = True
    _plan(body, None)


def _reached(starts: Iterable[Slot], neighbours: Callable[[Slot], list[Slot]]) -> set[Slot]:
    found, waiting = set(), list(starts)
    while waiting:
        if (slot := waiting.pop()) not in found:
            found.add(slot)
            waiting += neighbours(slot)
    return found


def results_of(step: Step) -> list[Slot]:
    return step.outputs + [slot for tape in step.tapes for slot in tape]


def fed_by(steps: list[Step]) -> dict[Slot, None]:
    """Return the slots from before these steps to whose cotangents they add, in a fixed order."""
    fed: dict[Slot, None] = {}
    for step in reversed(steps):
        if step.is_active:
            inner = [slot for body in step.bodies for slot in body.feeds]
            slots = [*step.starts, *step.tables, *inner] if step.bodies else step.inputs
            fed.update((slot, None) for slot in slots if slot.is_active)
            for slot in step.outputs:
                fed.pop(slot, None)
    return fed


def _plan(body: Body, holder: Step | None) -> bool:
    """Fill in a body, and tell whether its tape has the result of a search."""
    carry = set(body.inputs[: len(holder.starts)] if holder and holder.kind != "call" else ())
    needed: dict[Slot, None] = {}
    has_search = False
    for step in reversed(body.steps):
        name, params = step.equation.primitive.name, step.equation.params
        step.is_kept = name == "name" and params["name"] == KEPT
        step.is_active = any(slot.is_active for slot in step.outputs)
        if step.is_active:
            needed.update(dict.fromkeys(_read_on_the_way_back(step)))
        if not (made := [slot for slot in results_of(step) if slot in needed]):
            continue
        for slot in made:
            del needed[slot]
        if holder and (step.is_kept or (name in READS_ROWS and step.inputs[0] in carry)):
            body.tape += made
            has_search |= step.is_kept
        else:
            step.is_replayed = True
            needed.update(dict.fromkeys(step.inputs))
    body.tape += [slot for slot in needed if slot in carry]
    body.reads = [slot for slot in needed if slot not in carry and slot.constant is None]

    own = set(body.inputs).union(*(step.outputs for step in body.steps))
    fed = fed_by(body.steps) | {slot: None for slot in body.outputs if slot.is_active}
    body.feeds = [slot for slot in fed if slot not in own]
    wanted = {*body.outputs, *body.tape}
    for step in reversed(body.steps):
        if not wanted.isdisjoint(results_of(step)):
            body.recorded.append(step)
            wanted.update(step.inputs)
    body.recorded.reverse()
    return has_search


def _read_on_the_way_back(step: Step) -> list[Slot]:
    """Plan an active step, and return the slots that its own way back reads."""
    if step.kind == "operation":
        return pullback(step).reads(step)
    searches = [_plan(body, step) for body in step.bodies]
    inner = (each.has_lists for body in step.bodies for each in body.steps)
    step.has_lists = step.zeroed or any(inner)
    if step.kind == "while":
        # Its rounds are run again on the way back, so nothing of it is stored.
        return step.inputs
    step.is_kept = any(searches)
    rows = (length_of(step),) if step.kind == "scan" else ()
    step.tapes = [[Slot((*rows, *a.shape), a.dtype) for a in body.tape] for body in step.bodies]
    reads = [slot for tape in step.tapes for slot in tape]
    for body in step.bodies:
        outer = dict(zip(body.inputs, step.starts + step.tables, strict=True))
        reads += [outer.get(slot, slot) for slot in body.reads]
    if step.kind == "cond":
        reads.append(step.inputs[0])
    return reads + ([step.used] if step.used else [])


def length_of(scan: Step) -> int:
    return scan.tables[0].shape[0] if scan.used else int(scan.equation.params["length"])
