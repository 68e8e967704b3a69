"""`load` gives each entity the behaviour that it was saved with, or refuses."""

import json
import threading
import zipfile
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import jax.numpy as jnp
import numpy as np
import pytest

import argusjax as aj

ENTITIES = ("a", "b", "c")


def add(ctx, amount=1):
    ctx.memory["sum"] += amount


def take(ctx):
    ctx.memory["sum"] -= 1


def closure(amount):
    def update(ctx):
        add(ctx, amount)

    return update


@dataclass
class Adder:
    amount: int

    def __call__(self, ctx):
        add(ctx, self.amount)

    def update(self, ctx):
        add(ctx, self.amount)


def locked(amount):
    """A lock cannot be hashed by its contents."""
    lock = threading.Lock()

    def update(ctx):
        with lock:
            add(ctx, amount)

    return update


NAMESAKES = {
    "lambdas": lambda: [lambda c: add(c, 1), lambda c: add(c, 2), lambda c: take(c)],
    "defaults": lambda: [lambda c, k=k: add(c, k) for k in range(3)],
    "closures": lambda: [closure(k) for k in range(3)],
    "arrays": lambda: [closure(np.array(1)), closure(np.array(2)), closure(jnp.array(3))],
    "partials": lambda: [add, partial(add, amount=2), partial(add, amount=3)],
    "objects": lambda: [Adder(k) for k in range(3)],
    "methods": lambda: [Adder(k).update for k in range(3)],
    "mixed": lambda: [closure(1), take, closure(2)],
}


@pytest.fixture
def saved(tmp_path):
    """Save these behaviours, and return a function that loads them in the order of declaration."""

    def save(updates, entities=ENTITIES, *, marks=True):
        scene, path = aj.Scene(), tmp_path / "run.npz"
        for k, name in enumerate(ENTITIES):
            scene.add_body(name, mass=1, inertia=1, position=(k, 0, 0))
        for name, update in zip(entities, updates, strict=False):
            scene.add_behavior(name, update)
        aj.Simulation(scene).save(path)
        if not marks:
            drop_marks(path)

        def load(given):
            model = aj.Simulation.load(path, behaviors=given).model
            bodies = [model.topology.body_index(name) for name in entities[: len(updates)]]
            assert [each.body for each in model.behaviors] == bodies
            return [each.update for each in model.behaviors]

        return load

    return save


def drop_marks(path):
    """Leave only entities and names, as in older files."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    for row in header["scene"]["scene"]["behaviors"]["list"]:
        del row[2]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, data)


@pytest.mark.parametrize("kind", NAMESAKES)
def test_functions_of_one_name_are_made_anew_and_find_their_entities_in_any_order(saved, kind):
    load, anew = saved(NAMESAKES[kind]()), NAMESAKES[kind]()
    for given in permutations(anew):
        assert load(given) == anew


def test_one_function_does_not_stand_for_several_of_its_name(saved):
    load = saved([closure(1), closure(2)])
    with pytest.raises(ValueError, match="which function named 'update' is that of 'a'"):
        load([closure(1)])
    with pytest.raises(ValueError, match="'update' may stand for different functions"):
        load({"update": closure(1)})


def test_a_function_that_entities_share_is_given_once_or_for_each(saved):
    for updates in ([locked(1)] * 3, [closure(1) for _ in ENTITIES]):
        load, update = saved(updates), updates[0]
        for given in ([update], [update] * 3, {"update": update}):
            assert load(given) == [update] * 3
    assert saved([add, take, add])([take, add, add]) == [add, take, add]


@pytest.mark.parametrize(
    ("updates", "given", "cause"),
    [
        ([locked(1), locked(2)], [locked(1), locked(2)], "which function named 'update'"),
        ([closure(1), closure(2)], [closure(3), closure(4)], "which function named 'update'"),
        ([closure(1), closure(2)], [closure(2), closure(3)], "which function named 'update'"),
        ([add, take], [closure(-1), Adder(1)], "names do not show which is whose"),
        ([add, take], [take, closure(1)], "names do not show which is whose"),
        ([add, take], {"a": add, "b": take}, "a dict goes by the functions' names"),
        ([add, take], [("a", add), ("c", take)], "not the same entities"),
        ([add, take], [add, take, closure(1)], "behaviours are code"),
    ],
)
def test_a_guess_is_refused_with_its_cause_and_the_fix_works(saved, updates, given, cause):
    load = saved(updates)
    with pytest.raises(ValueError, match=rf"{cause}.* behaviors=\[\('a', ...\), \('b', ...\)\]"):
        load(given)
    assert load([("b", updates[1]), ("a", updates[0])]) == updates


def test_one_changed_function_may_take_the_place_that_the_others_leave(saved):
    given = [closure(1), closure(5), take]
    assert saved([closure(1), closure(2), take])(given) == given


def test_pairs_keep_the_order_of_one_entitys_behaviours(saved):
    first, second, third = updates = [locked(k) for k in range(3)]
    assert saved(updates, ("a", "b", "a"))([("a", first), ("a", third), ("b", second)]) == updates


def test_an_older_file_needs_pairs_for_a_repeated_name_unless_a_module_defines_it(saved):
    assert saved([add, take, add], marks=False)([take, add]) == [add, take, add]
    updates = [closure(1), closure(2)]
    load = saved(updates, marks=False)
    for given in (updates, updates[:1], {"update": updates[0]}):
        with pytest.raises(ValueError, match="each entity with its function"):
            load(given)
    assert load(list(zip("ab", updates, strict=True))) == updates


def test_what_is_not_a_behaviour_is_refused(saved):
    for given in (add, [1], [("a", 1)], [add, ("a", add)], {"add": ("a", add)}):
        with pytest.raises(TypeError, match="behaviors is"):
            saved([add])(given)
    with pytest.raises(ValueError, match="saved with no behaviours"):
        saved([])([add])
