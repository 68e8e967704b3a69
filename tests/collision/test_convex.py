"""The narrow phase of convex shapes, against support functions, signed distances and MuJoCo.

Every call is padded to the same number of worlds, so each pair of kinds compiles once.
"""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from argusjax._collision.convex import TESTS
from argusjax._collision.shapes import FAR, MAX_POINTS, Solid
from argusjax._math.vector import Mat3, Vec3

WORLDS = 256
BOUNDED = [kinds for kinds in TESTS if kinds[0] != "plane"]
# These tests run each program a few times, so optimising it would cost more than it saves.
QUICKLY = {"xla_backend_optimization_level": 0}
# Fused loops are most of the rest for a gradient, and jax 0.10 has an older, faster way to them.
FOR_GRADIENTS = QUICKLY | (
    {"xla_cpu_use_fusion_emitters": False}
    if jax.__version_info__ < (0, 11)
    else {"xla_disable_hlo_passes": "fusion"}
)


def each(pairs):
    return pytest.mark.parametrize("kinds", pairs, ids="-".join)


class Shapes(NamedTuple):
    kind: str
    center: np.ndarray
    axes: np.ndarray  # (worlds, 3, 3), by rows
    size: np.ndarray

    def arrays(self):
        return [np.resize(a, (WORLDS, *a.shape[1:])).astype(np.float32) for a in self[1:]]

    def local(self, vector):
        return np.einsum("wij,...wj->...wi", self.axes, vector)

    def extent(self, way):
        """The support function about the centre. That of a plane only holds along its normal."""
        local, size = np.abs(self.local(way)), self.size
        if self.kind in ("box", "plane"):
            return (local * size).sum(-1)
        radial = np.hypot(local[..., 0], local[..., 1]) if self.kind == "cylinder" else 1
        return size[:, 0] * radial + size[:, 2] * local[..., 2]

    def distance(self, point):
        """Signed, from the surface."""
        local, size = self.local(point - self.center), self.size
        if self.kind == "plane":
            return local[..., 2]
        radial, past = np.hypot(local[..., 0], local[..., 1]), np.abs(local) - size
        if self.kind == "capsule":
            return np.hypot(radial, np.maximum(past[..., 2], 0)) - size[:, 0]
        if self.kind == "cylinder":
            past = np.stack([radial - size[:, 0], past[..., 2]], -1)
        return length(np.maximum(past, 0)) + np.minimum(past.max(-1), 0)


class Points(NamedTuple):
    gap: np.ndarray
    normal: np.ndarray
    position: np.ndarray

    @property
    def used(self):
        return self.gap < FAR

    def deepest(self):
        place, world = self.gap.argmin(0), np.arange(self.gap.shape[1])
        return Points(*(array[place, world] for array in self))


def length(vector):
    return np.linalg.norm(vector, axis=-1)


def solid(center, axes, size):
    return Solid(Vec3.of(center), Mat3(*(Vec3.of(axes[:, k]) for k in range(3))), Vec3.of(size))


def by_components(shapes):
    return solid(*shapes.arrays())


def batched(kinds):
    return jax.vmap(TESTS[kinds], out_axes=1)


@cache
def compiled(kinds):
    return jax.jit(batched(kinds), compiler_options=QUICKLY)


def collide(first, second):
    found = compiled((first.kind, second.kind))(by_components(first), by_components(second))
    arrays = found.gap, *(np.stack([v.x, v.y, v.z], -1) for v in (found.normal, found.position))
    points = Points(*(np.asarray(array, float)[:, : len(first.center)] for array in arrays))
    assert all(np.isfinite(array).all() for array in points)
    np.testing.assert_allclose(length(points.normal), 1, atol=1e-5)
    assert points.used.any(0).all()
    return points


def turned(vector):
    """Rotation matrices from rotation vectors, with the turned axes as rows."""
    angle = length(vector)[..., None, None]
    cross = np.cross(np.asarray(vector, float)[..., None, :], np.eye(3))
    half = np.sinc(angle / (2 * np.pi))
    return np.eye(3) + np.sinc(angle / np.pi) * cross + half**2 / 2 * cross @ cross


def random_shapes(rng, kind, spread):
    size = np.exp(rng.uniform(np.log(0.1), 0, (WORLDS, 3))) * (kind != "plane")
    if kind != "box":
        size[:, 1] = size[:, 0]
    if kind == "capsule":
        size[rng.random(WORLDS) < 0.2, 2] = 0
    center, turn = rng.normal(size=(2, WORLDS, 3))
    return Shapes(kind, center * spread, turned(turn * 2), size)


def square_turns(rng):
    """Each maps the axes exactly onto each other."""
    quarters = np.eye(3)[rng.integers(3, size=(3, WORLDS))] * rng.integers(4, size=(3, WORLDS, 1))
    a, b, c = np.round(turned(quarters * np.pi / 2))
    return a @ b @ c


def random_pair(kinds, seed=0):
    """In the first half of the worlds the axes are parallel, or nearly."""
    rng = np.random.default_rng(seed)
    first, second = random_shapes(rng, kinds[0], 0.8), random_shapes(rng, kinds[1], 0)
    tilt = rng.normal(size=(WORLDS, 3)) * 10 ** rng.uniform(-8, -1, (WORLDS, 1))
    second.axes[: WORLDS // 2] = (square_turns(rng) @ turned(tilt) @ first.axes)[: WORLDS // 2]
    return first, second


def brought_together(first, second, gap):
    nearest = collide(first, second).deepest()
    return first._replace(center=first.center + nearest.normal * (nearest.gap - gap)[:, None])


def apart_along(first, second, way):
    """No direction gives more than the signed distance, and the best one gives just that."""
    return (way * (second.center - first.center)).sum(-1) - first.extent(way) - second.extent(way)


def searched_distance(first, second):
    """A lower bound on the signed distance, from random directions about the best so far."""
    if first.kind == "plane":
        return apart_along(first, second, first.axes[:, 2])
    rng, best = np.random.default_rng(1), np.zeros((WORLDS, 3))
    for spread in np.geomspace(2, 1e-3, 20):
        ways = best + spread * rng.normal(size=(48, WORLDS, 3))
        if best.any():
            ways[0] = best
        ways /= length(ways)[..., None]
        best = ways[apart_along(first, second, ways).argmax(0), np.arange(WORLDS)]
    return apart_along(first, second, best)


def allowance(first, second):
    """How far a normal may fall short of the best: ties go to faces, except against a capsule."""
    if "capsule" in (first.kind, second.kind) or first.kind == "plane":
        return 1e-5
    share = 4e-4 if second.kind == "box" else 4e-5
    return 1e-5 + share * np.minimum(first.size.min(-1), second.size.min(-1))


@each(TESTS)
@pytest.mark.parametrize("touching", [False, True])
def test_the_least_gap_is_the_signed_distance(kinds, touching):
    first, second = random_pair(kinds)
    if touching:
        first = brought_together(first, second, np.linspace(-0.01, 0.01, WORLDS))
    nearest, allowed = collide(first, second).deepest(), allowance(first, second)
    shallow = nearest.gap > -0.1
    assert (nearest.gap > searched_distance(first, second) - 1e-5)[shallow].all()
    if kinds != ("capsule", "capsule"):  # whose parallel points have normals of their own
        assert (nearest.gap < apart_along(first, second, nearest.normal) + allowed).all()


@each(TESTS)
@pytest.mark.parametrize("touching", [False, True])
def test_every_point_lies_between_the_two_surfaces(kinds, touching):
    first, second = random_pair(kinds, seed=2)
    if touching:
        first = brought_together(first, second, np.linspace(-0.01, 0.01, WORLDS))
    points = collide(first, second)
    half = points.normal * np.where(points.used, points.gap / 2, 0)[..., None]
    off = np.maximum(
        first.distance(points.position - half), second.distance(points.position + half)
    )
    assert off[points.used].max() < 2e-3


@each(BOUNDED)
def test_a_tiny_shape_touches_a_huge_one_in_the_right_place(kinds):
    first, second = random_pair(kinds, seed=9)
    scale = np.where(np.arange(WORLDS) % 2, 50, 0.05)[:, None]
    first = first._replace(center=first.center * 100, size=first.size * scale)
    second = second._replace(size=second.size * 2.5 / scale)
    for gap in 0.1, 3e-3, 1e-4:  # in steps, since a long move magnifies the normal's rounding
        first = brought_together(first, second, gap)
    nearest = collide(first, second).deepest()
    np.testing.assert_allclose(nearest.gap, 1e-4, atol=1e-4)
    for shapes in first, second:
        off = np.abs(shapes.distance(nearest.position))
        # To float32, a radius of 50 m is flat for centimetres, so a few points land beside.
        assert np.quantile(off, 0.99) < 1e-3
        assert off.max() < 50 * np.sqrt(np.finfo(np.float32).eps)


@each(BOUNDED)
def test_distances_agree_with_mujoco(kinds):
    first, second = random_pair(kinds, seed=3)
    gaps = collide(first, second).deepest().gap
    bodies = "".join(f'<body><freejoint/><geom type="{k}" size="1 1 1"/></body>' for k in kinds)
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><option ccd_tolerance="1e-9" ccd_iterations="200"/>'
        f"<worldbody>{bodies}</worldbody></mujoco>"
    )
    data = mujoco.MjData(model)
    # MuJoCo's search is unreliable for overlapping or parallel shapes.
    worlds = [w for w in range(WORLDS // 2, WORLDS) if gaps[w] > 0.01]
    assert len(worlds) > 30
    for w in worlds:
        for k, shapes in enumerate((first, second)):
            model.geom_size[k] = shapes.size[w, [0, 1, 2] if shapes.kind == "box" else [0, 2, 2]]
            model.geom_size[k] = np.maximum(model.geom_size[k], 1e-7)
            data.geom_xpos[k], data.geom_xmat[k] = shapes.center[w], shapes.axes[w].T.ravel()
        expected = mujoco.mj_geomDistance(model, data, 0, 1, 10, None)
        assert gaps[w] == pytest.approx(expected, abs=1e-4)


@each([kinds for kinds in TESTS if "capsule" in kinds])
def test_a_sphere_has_one_point_at_its_signed_distance(kinds):
    first, second = random_pair(kinds, seed=4)
    sphere, other = (first, second) if kinds[0] == "capsule" else (second, first)
    sphere.size[:, 2] = 0
    points = collide(first, second)
    assert points.used[0].all() and not points.used[1:].any()
    expected = other.distance(sphere.center) - sphere.size[:, 0]
    np.testing.assert_allclose(points.gap[0], expected, atol=1e-5)


def degenerate_pair(kinds):
    """Exactly aligned on a grid, so centres, axes, faces, edges and corners coincide."""
    rng = np.random.default_rng(5)
    pair = []
    for kind, spread in zip(kinds, (1, 0), strict=True):
        size = rng.choice([0.5, 0.5, 1.0], (WORLDS, 3)) * (kind != "plane")
        if kind != "box":
            size[:, 1] = size[:, 0]
        if kind == "capsule":
            size[rng.random(WORLDS) < 0.3, 2] = 0
        center = rng.choice([0, 0, 0, 0, 0.5, -1, 1, 1.5], (WORLDS, 3)) * spread
        pair.append(Shapes(kind, center, square_turns(rng), size))
    return pair


@each(TESTS)
def test_coincident_features_give_a_way_out(kinds):
    first, second = degenerate_pair(kinds)
    nearest = collide(first, second).deepest()
    np.testing.assert_allclose(apart_along(first, second, nearest.normal), nearest.gap, atol=1e-3)
    assert (nearest.gap > searched_distance(first, second) - 1e-3).all()


@each(TESTS)
def test_gradients_are_finite_and_match_differences(kinds):
    rng = np.random.default_rng(6)
    weights = rng.normal(size=(7, MAX_POINTS, 1)).astype(np.float32)

    def measure(first, second):
        found = batched(kinds)(first, second)
        parts = zip(weights[:, : len(found.gap)], jax.tree.leaves(found), strict=True)
        mixed = jnp.where(found.gap < FAR, sum(weight * leaf for weight, leaf in parts), 0)
        return mixed.sum(), mixed.sum(0)

    run = jax.jit(jax.grad(measure, (0, 1), has_aux=True), compiler_options=FOR_GRADIENTS)
    for pair in degenerate_pair(kinds), random_pair(kinds):
        for scale in 0.01, 1, 100:
            scaled = [s._replace(center=s.center * scale, size=s.size * scale) for s in pair]
            gradient, _ = run(*map(by_components, scaled))
            assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))

    first, second = random_pair(kinds)
    moved = [rng.normal(size=array.shape) for array in first[1:3]]
    moved[1] = np.cross(moved[1][:, :1], first.axes)

    def shifted(step):
        return first._replace(
            center=first.center + step * moved[0], axes=first.axes + step * moved[1]
        )

    step = 1e-3
    (_, low), (gradient, middle), (_, high) = (
        run(by_components(shifted(s)), by_components(second)) for s in (-step, 0, step)
    )
    change = jax.tree.leaves(solid(*moved, 0 * first.size))
    slope = sum(
        np.asarray(g) * c for g, c in zip(jax.tree.leaves(gradient[0]), change, strict=True)
    )
    low, middle, high = np.asarray(low), np.asarray(middle), np.asarray(high)
    # Only where no point appears or changes its feature within the step, and not near parallel.
    smooth = (np.abs(low + high - 2 * middle) < 1e-4) & (np.arange(WORLDS) >= WORLDS // 2)
    assert smooth.sum() > WORLDS // 4
    np.testing.assert_allclose(slope[smooth], ((high - low) / (2 * step))[smooth], 0.02, 0.05)


@each(TESTS)
def test_worlds_do_not_affect_each_other(kinds):
    pair, others = random_pair(kinds), degenerate_pair(kinds)
    for shapes, other in zip(pair, others, strict=True):
        for ours, theirs in zip(shapes[1:], other[1:], strict=True):
            theirs[::3] = ours[::3]
    for alone, mixed in zip(collide(*pair), collide(*others), strict=True):
        np.testing.assert_array_equal(alone[:, ::3], mixed[:, ::3])


def box(x, y, z, twist=0.0):
    return "box", (x, y, z), (0, 0, twist), z


def standing(radius, half):
    return "cylinder", (radius, radius, half), (0, 0, 0), half


def lying(kind, radius, half, along="x"):
    turn = (0, np.pi / 2, 0) if along == "x" else (np.pi / 2, 0, 0)
    return kind, (radius, radius, half), turn, radius


GROUND = "plane", (0, 0, 0), (0, 0, 0), 0
CUBE, SLAB, DIE = box(0.5, 0.5, 0.5), box(50, 50, 0.5), box(0.005, 0.005, 0.005)
DRUM, LOG, PILL = standing(0.5, 0.5), lying("cylinder", 0.2, 0.4), lying("capsule", 0.2, 0.4)

# Below, above, the upper one's shift along x, and the area of the region where they touch, or its
# length, with the share of it that the points must span. A square holds 2 / pi of a disc.
RESTING = {
    "box on plane": (GROUND, CUBE, 0, 4, 1, 1),
    "cylinder on plane": (GROUND, DRUM, 0, 4, np.pi / 4, 2 / np.pi),
    "log on plane": (GROUND, LOG, 0, 2, 0.8, 1),
    "capsule on plane": (GROUND, PILL, 0, 2, 0.8, 1),
    "equal boxes": (CUBE, CUBE, 0, 4, 1, 1),
    "twisted boxes": (CUBE, box(0.5, 0.5, 0.5, np.pi / 4), 0, 4, 8**0.5 - 2, 0.5**0.5),
    "small on huge": (SLAB, DIE, 3, 4, 1e-4, 1),
    "huge on small": (DIE, SLAB, 0, 4, 1e-4, 1),
    "overhanging box": (CUBE, CUBE, 0.4, 4, 0.6, 1),
    "crossed planks": (box(1, 0.1, 0.05), box(0.1, 1, 0.05), 0, 4, 0.04, 1),
    "cylinder on box": (box(1, 1, 1), DRUM, 0, 4, np.pi / 4, 2 / np.pi),
    "box on cylinder": (standing(1, 1), CUBE, 0, 4, 1, 1),
    "overhanging cylinder": (box(1, 1, 1), DRUM, 1, 4, np.pi / 8, 0.75),
    "log on box": (CUBE, LOG, 0, 2, 0.8, 1),
    "overhanging log": (CUBE, LOG, 0.3, 2, 0.6, 1),
    "equal cylinders": (DRUM, DRUM, 0, 4, np.pi / 4, 2 / np.pi),
    "small on large cylinder": (standing(2, 1), DRUM, 1, 4, np.pi / 4, 2 / np.pi),
    "offset cylinders": (DRUM, DRUM, 0.5, 4, np.pi / 6 - 3**0.5 / 8, 0.58),
    "log on cylinder": (standing(0.3, 1), LOG, 0, 2, 0.6, 1),
    "log on log": (LOG, LOG, 0.2, 2, 0.6, 1),
    "crossed logs": (LOG, lying("cylinder", 0.2, 0.4, "y"), 0, 1, 0, 1),
    "parallel capsules": (PILL, PILL, 0.2, 2, 0.6, 1),
    "crossed capsules": (PILL, lying("capsule", 0.2, 0.4, "y"), 0, 1, 0, 1),
    "capsule on box": (CUBE, PILL, 0, 2, 0.8, 1),
    "capsule across box": (box(0.1, 1, 1), PILL, 0, 2, 0.2, 1),
    "capsule along edge": (("box", (1, 1, 1), (np.pi / 4, 0, 0), 2**0.5), PILL, 0, 2, 0.8, 1),
    "capsule on cylinder": (standing(0.3, 1), PILL, 0, 2, 0.6, 1),
    "capsule on log": (LOG, PILL, 0.2, 2, 0.6, 1),
}


def placed(description, x, z):
    kind, size, turn, _ = description
    arrays = np.array([x, 0, z], float), turned(np.array(turn, float)), np.array(size, float)
    return Shapes(kind, *(np.repeat(array[None], WORLDS, 0) for array in arrays))


def spanned(points):
    """The length between two points, or the area of four, in the horizontal plane."""
    if len(points) < 4:
        return length(points[-1] - points[0])
    a, b, c, d = points
    areas = [np.cross(p - q, r - s)[:, 2] for p, q, r, s in [(a, c, b, d), (a, d, b, c)]]
    return np.abs(areas).max(0) / 2


@pytest.mark.parametrize("name", RESTING)
def test_resting_points_span_the_support_and_keep_their_places(name):
    below, above, shift, count, region, share = RESTING[name]
    lower, upper = placed(below, -shift, -below[3]), placed(above, 0, above[3])
    # The upper shape is nudged about the origin, where the two touch. The first world is exact.
    rng = np.random.default_rng(7)
    amount = np.append(0, np.geomspace(1e-5, 1e-3, WORLDS - 1))[:, None]
    turn, push = rng.uniform(-1, 1, (2, WORLDS, 3)) * amount
    scale = min(max(above[1]), max(below[1]) or np.inf)
    center = upper.center + np.cross(turn, upper.center) + push * scale
    upper = upper._replace(center=center, axes=upper.axes @ turned(turn))

    orders = [(lower, upper, 1), (upper, lower, -1)]
    for first, second, up in [o for o in orders if (o[0].kind, o[1].kind) in TESTS]:
        points = collide(first, second)
        used = points.used[:, 0]
        assert used.sum() == count and (points.used == used[:, None]).all()
        gap, normal, position = (array[used] for array in points)
        assert np.abs(gap[:, 0]).max() < 1e-5
        assert length(normal - [0, 0, up]).max() < 5e-3
        assert length(position - position[:, :1]).max() < 0.02 * scale
        assert (spanned(position) >= 0.98 * share * region).all()
        deepest = points.deepest()
        expected = apart_along(first, second, deepest.normal)
        if max(*below[1], *above[1]) < 10:  # a slab's far corners magnify the normal's rounding
            assert (np.abs(deepest.gap - expected) < 2 * allowance(first, second) + 1e-5).all()


@pytest.mark.parametrize("below", [GROUND, CUBE, standing(1, 1)], ids=lambda shape: shape[0])
def test_a_rolling_cylinder_keeps_its_contact_line(below):
    log = placed(LOG, 0, 0.2)
    angles = np.linspace(0, 2 * np.pi, WORLDS)[:, None]
    points = collide(
        placed(below, 0, -below[3]), log._replace(axes=log.axes @ turned(angles * [1, 0, 0]))
    )
    used = points.used.any(1)
    assert used.sum() == 2
    np.testing.assert_allclose(points.gap[used], 0, atol=1e-6)
    np.testing.assert_allclose(np.abs(points.position[used]) - [0.4, 0, 0], 0, atol=1e-6)


@pytest.mark.parametrize("below", [GROUND, box(2, 2, 1), standing(2, 1)], ids=lambda s: s[0])
def test_a_tipped_cylinder_touches_at_the_lowest_point_of_its_rim(below):
    rng = np.random.default_rng(8)
    heading, tilt = rng.uniform(0, 2 * np.pi, WORLDS), np.linspace(0.03, 1.5, WORLDS)
    turn = np.stack([np.cos(heading), np.sin(heading), 0 * tilt], -1) * tilt[:, None]
    drum = placed(DRUM, 0, 0.8)._replace(axes=turned(turn))
    axis = drum.axes[:, 2]
    downhill = axis * axis[:, 2:] - [0, 0, 1]
    lowest = drum.center + 0.5 * (downhill / length(downhill)[:, None] - axis)
    nearest = collide(placed(below, 0, -below[3]), drum).deepest()
    np.testing.assert_allclose(nearest.gap, lowest[:, 2], atol=1e-5)
    np.testing.assert_allclose(nearest.position, lowest * [1, 1, 0.5], atol=0.01)


def test_a_box_on_its_edge_touches_at_both_ends_of_the_supported_part():
    """The edge runs at any heading from near the middle of a face out over its boundary."""
    heading = np.linspace(0, 2 * np.pi, WORLDS)[:, None]
    axes = turned(np.array([0.3, 0, 0])) @ turned(heading * [0, 0, 1])
    along, upper = axes[:, 0], placed(box(0.4, 0.4, 0.4), 0, 0)
    start = np.array([0.05, 0.1, 0])
    upper = upper._replace(center=start + 0.4 * axes.sum(1), axes=axes)
    points = collide(placed(CUBE, 0, -0.5), upper)
    room = (0.5 - start[:2] * np.sign(along[:, :2])) / np.maximum(np.abs(along[:, :2]), 1e-9)
    for end in start, start + along * np.minimum(room.min(-1, keepdims=True), 0.8):
        assert (np.where(points.used, length(points.position - end), 1).min(0) < 0.01).all()


def test_the_extension_of_a_face_touches_nothing():
    """A box is level with the top of another, and passes it at a distance."""
    clearance = np.geomspace(0.01, 2, WORLDS)
    for upper in CUBE, DRUM, LOG, PILL:
        first, second = placed(CUBE, 0, -0.5), placed(upper, 0, upper[3])
        first.center[:, 0] = -0.5 - second.extent(np.array([[1.0, 0, 0]] * WORLDS)) - clearance
        pair = (second, first) if upper is PILL else (first, second)
        assert (collide(*pair).gap > clearance - 1e-5).all()


@each(TESTS)
def test_float64_goes_in_and_comes_out(kinds, float64):
    pair = [solid(*shapes[1:]) for shapes in random_pair(kinds)]
    found = jax.eval_shape(batched(kinds), *pair)
    points = len(found.gap)
    assert points <= MAX_POINTS
    assert {(a.shape, a.dtype.name) for a in jax.tree.leaves(found)} == {
        ((points, WORLDS), "float64")
    }
