"""Heightfield contacts. Each kind of shape is compiled once, and all else varies by world."""

from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

import jax
import mujoco
import numpy as np
import pytest

from argusjax._collision import heightfield
from argusjax._collision.heightfield.search import search_cells
from argusjax._collision.shapes import FAR, Solid, Terrain
from argusjax._math.vector import Mat3, Vec3
from tests.support import rotations, spaced

KINDS = ["capsule", "box", "cylinder"]
WORLDS = 64
SAMPLES = 41 * 41  # the most that a field here has
LEVEL = np.eye(3)
LYING = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])  # the shape's z is along x
SIZES = {"capsule": (0.05, 0.05, 0.15), "box": (0.2, 0.12, 0.05), "cylinder": (0.12, 0.12, 0.08)}
QUICK = {"xla_backend_optimization_level": 0}


class Points(NamedTuple):
    gap: np.ndarray  # (worlds, 8)
    normal: np.ndarray
    position: np.ndarray

    @property
    def used(self):
        return self.gap < FAR / 2

    def deepest(self):
        index = np.arange(WORLDS), self.gap.argmin(axis=1)
        return Points(*(array[index] for array in self))


def manifold(kind, field, shape, terrain, reach):
    def solid(center, turn, size):
        return Solid(
            Vec3.of(center), Mat3(*(Vec3.of(turn[..., k]) for k in range(3))), Vec3.of(size)
        )

    found = heightfield.TESTS["heightfield", kind](solid(*field), solid(*shape), terrain, reach)
    return found.gap, found.normal.array(), found.position.array()


# The axis of the worlds in the field, the shape, the terrain and the reach. They share the heights.
AXES = (0, 0, Terrain(None, 0, 0, 0), 0)


@partial(jax.jit, static_argnums=0, compiler_options=QUICK)
def searched(kind, *given):
    """The points, and what the search found."""

    def one_world(*given):
        found = []

        def spy(*given):
            found.append(search_cells(*given))
            return found[0]

        with patch.multiple(heightfield, search_cells=spy):
            return manifold(kind, *given), found[0]

    return jax.vmap(one_world, AXES)(*given)


@partial(jax.jit, static_argnums=0, compiler_options=QUICK)
def pulled_back(kind, *given):
    def one_world(found, field, shape, terrain, reach, weights):
        def points(*pose):
            return manifold(kind, field, (*pose, shape[2]), terrain, reach)

        with patch.object(heightfield, "search_cells", lambda *_: found):
            result, back = jax.vjp(points, *shape[:2])
        return result, back(weights)

    return jax.vmap(one_world, (0, *AXES, 0))(*given)


def with_gradient(kind, given, weights):
    """The points, and the gradient of a weighted sum of them by the shape's pose.

    The search is handed in, because compiling it again would double the time.
    """
    return pulled_back(kind, searched(kind, *given)[1], *given, weights)


def arguments(heights, size, center, turn=LEVEL, *, reach=0.01, extent=(2, 2), frame=None):
    def each(value, *shape):
        return np.broadcast_to(value, (WORLDS, *shape)).astype(np.float32)

    # Whatever lies around the field's own samples must have no effect.
    flat = np.full(SAMPLES + 20, 99, np.float32)
    flat[7 : 7 + heights.size] = heights.ravel()
    terrain = Terrain(flat, *(np.full(WORLDS, n, np.int32) for n in (7, *heights.shape)))
    place, axes = frame or (np.zeros(3), LEVEL)
    half = extent[0] / 2, extent[1] / 2, np.abs(heights).max()
    field = each(place, 3), each(axes, 3, 3), each(half, 3)
    shape = each(center, 3), each(turn, 3, 3), each(size, 3)
    return jax.device_put((field, shape, terrain, each(reach)))


def collide(kind, *given, **options):
    points = Points(
        *(np.asarray(a, float) for a in searched(kind, *arguments(*given, **options))[0])
    )
    assert all(np.isfinite(array).all() for array in points)
    np.testing.assert_allclose(np.linalg.norm(points.normal, axis=-1), 1, atol=1e-5)
    return points


def surface(function, samples=41, extent=(2, 2)):
    x, y = (np.linspace(-length / 2, length / 2, samples) for length in extent)
    return function(*np.meshgrid(x, y, indexing="ij"))


def random_turns(rng):
    quaternion = rng.normal(size=(WORLDS, 4))
    return rotations(quaternion / np.linalg.norm(quaternion, axis=1, keepdims=True))


def about(axis, angle):
    half = np.asarray(angle, float)[..., None] / 2
    return rotations(np.concatenate([np.cos(half), np.sin(half) * axis], axis=-1))


def extent_along(kind, size, turn, normal):
    local = np.einsum("...ij,...i->...j", turn, normal)
    if kind == "box":
        return np.abs(local) @ size
    radial = 1 if kind == "capsule" else np.hypot(local[..., 0], local[..., 1])
    return np.abs(local[..., 2]) * size[2] + radial * size[0]


def shape_distance(kind, size, center, turn, points):
    local = np.einsum("wij,wpi->wpj", turn, points - center[:, None])
    if kind == "capsule":
        local[..., 2] -= local[..., 2].clip(-size[2], size[2])
        return np.linalg.norm(local, axis=-1) - size[0]
    beyond = np.abs(local) - size
    if kind == "cylinder":
        beyond = np.stack([np.hypot(local[..., 0], local[..., 1]) - size[0], beyond[..., 2]], -1)
    return np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(axis=-1).clip(None, 0)


def spots(rng, spread=0.3):
    """Half of them on the samples and inner edges of a field with cells of 5 cm."""
    xy = rng.uniform(-spread, spread, (WORLDS, 2))
    xy[::2] = np.round(xy[::2] / 0.025) * 0.025
    return np.column_stack([xy, np.zeros(WORLDS)])


def surrounds(points, center):
    """Whether each world's points leave no half turn empty around the centre, seen from above."""
    for position, used, middle in zip(points.position, points.used, center, strict=True):
        x, y, _ = (position[used] - middle).T
        angles = np.sort(np.arctan2(y, x))
        if np.diff(angles, append=angles[0] + 2 * np.pi).max() >= np.pi:
            return False
    return True


@pytest.mark.parametrize("slope", [(0, 0), (0.6, -0.3)])
@pytest.mark.parametrize("samples", [2, 41])
@pytest.mark.parametrize("kind", KINDS)
def test_an_even_field_gives_only_a_planes_contacts(kind, samples, slope):
    rng = np.random.default_rng(0)
    heights = surface(lambda x, y: 3 + slope[0] * x + slope[1] * y, samples)
    up = np.array([-slope[0], -slope[1], 1]) / np.hypot(1, np.hypot(*slope))
    size, turn, gap = np.array(SIZES[kind]), random_turns(rng), rng.uniform(-0.02, 0.15, WORLDS)
    center = spots(rng)
    center[:, 2] = 3 + center[:, :2] @ slope
    center += up * (extent_along(kind, size, turn, up) + gap)[:, None]
    points = collide(kind, heights, size, center, turn, reach=0.2)
    np.testing.assert_allclose(points.deepest().gap, gap, atol=1e-5)
    np.testing.assert_allclose(points.normal[points.used] - up, 0, atol=2e-5)
    height = (points.position - (0, 0, 3)) @ up
    np.testing.assert_allclose(height[points.used], points.gap[points.used] / 2, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "size", "turn", "count"),
    [
        ("capsule", (0.1, 0.1, 0), LEVEL, 1),
        ("capsule", (0.002, 0.002, 0), LEVEL, 1),
        ("capsule", (0.05, 0.05, 0.3), LYING, 2),
        ("box", (0.3, 0.02, 0.1), LEVEL, 4),
        ("box", (0.03, 0.03, 0.4), LEVEL, 4),
        ("box", (0.003, 0.004, 0.008), LEVEL, 4),
        ("cylinder", (0.2, 0.2, 0.1), LEVEL, 4),
        ("cylinder", (0.2, 0.2, 0.01), LYING, 2),
    ],
)
def test_a_shape_flat_on_a_slope_has_each_point_once_and_keeps_its_place(kind, size, turn, count):
    rng = np.random.default_rng(1)
    tilt = about((0, 1, 0), -np.arctan(0.5))
    turn = tilt @ about((0, 0, 1), np.arange(WORLDS) // 2 * np.pi / 8) @ turn
    lift = tilt[:, 2] * extent_along(kind, np.array(size), turn, tilt[:, 2])[:, None]
    heights, levers = surface(lambda x, y: 0.5 * x), []
    for _ in range(2):
        center = spots(rng)
        center[:, 2] = 0.5 * center[:, 0]
        points = collide(kind, heights, size, center + lift, turn)
        assert (points.used.sum(axis=1) == count).all()
        np.testing.assert_allclose(points.gap[points.used], 0, atol=2e-6)
        levers.append((points.position - center[:, None]) * points.used[..., None])
    np.testing.assert_allclose(*levers, atol=1e-5)


@pytest.mark.parametrize("slope", [0.2, 1.0, 2.0])
@pytest.mark.parametrize(
    ("kind", "size", "turn", "count"),
    [
        ("capsule", (0.1, 0.1, 0), LEVEL, 1),
        ("capsule", (0.1, 0.1, 0.2), LYING, 2),
        ("cylinder", (0.1, 0.1, 0.2), LYING, 2),
    ],
)
def test_a_round_shape_in_a_groove_touches_both_sides(kind, size, turn, count, slope):
    center = spots(np.random.default_rng(2)) * (1, 0, 0) + (0, 0, 0.1 * np.hypot(1, slope))
    points = collide(kind, surface(lambda x, y: slope * abs(y)), size, center, turn)
    np.testing.assert_allclose(points.gap[points.used], 0, atol=2e-6)
    for side in (-1, 1):
        normal = np.array([0, side * slope, 1]) / np.hypot(1, slope)
        assert (((points.normal @ normal > 1 - 1e-6) & points.used).sum(axis=1) == count).all()
    assert (points.used.sum(axis=1) == 2 * count).all()


@pytest.mark.parametrize("slope", [0.5, 1.0])
def test_a_box_in_a_groove_rests_on_its_four_lower_corners(slope):
    center = spots(np.random.default_rng(13)) * (1, 0, 0) + (0, 0, 0.12 * slope + 0.1)
    points = collide("box", surface(lambda x, y: slope * abs(y)), (0.2, 0.12, 0.1), center)
    assert (points.used.sum(axis=1) == 4).all()
    corners = (points.position - center[:, None])[points.used]
    np.testing.assert_allclose(abs(corners) - (0.2, 0.12, 0.1), 0, atol=1e-6)
    np.testing.assert_allclose(points.normal[points.used] @ (0, 0, np.hypot(1, slope)), 1, 1e-5)


def test_a_ball_in_a_pit_touches_all_four_sides():
    heights = surface(lambda x, y: abs(x) + abs(y))
    points = collide("capsule", heights, (0.2, 0.2, 0), (0, 0, 0.2 * 3**0.5))
    assert (points.used.sum(axis=1) == 4).all()
    np.testing.assert_allclose(abs(points.normal[points.used]), 3**-0.5, atol=1e-5)


@pytest.mark.parametrize(("kind", "size"), [("capsule", (0.05, 0.05, 0)), ("box", (0.05,) * 3)])
def test_a_shape_is_warned_of_a_ramp_that_it_is_not_yet_over(kind, size):
    center = spots(np.random.default_rng(3)) * (0, 1, 0) + (-0.08, 0, 0.05)
    points = collide(kind, surface(lambda x, y: 0.3 * x.clip(0), 21), size, center, reach=0.1)
    normal = np.array([-0.3, 0, 1]) / np.hypot(1, 0.3)
    gap = np.where(points.normal @ normal > 1 - 1e-6, points.gap, FAR).min(axis=1)
    expected = center @ normal - extent_along(kind, np.array(size), LEVEL, normal)
    np.testing.assert_allclose(gap, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "size", "turn"),
    [
        ("capsule", (0.1, 0.1, 0), LEVEL),
        ("box", (0.1,) * 3, LEVEL),
        ("cylinder", (0.1,) * 3, LYING),
    ],
)
def test_nothing_trips_on_the_way_to_a_drop(kind, size, turn):
    center = np.linspace((0.013, -0.3, 0.1), (0.013, -0.001, 0.1), WORLDS)
    points = collide(kind, surface(lambda x, y: -y.clip(0)), size, center, turn, reach=0.2)
    np.testing.assert_allclose(points.normal[points.used] - (0, 0, 1), 0, atol=1e-5)
    assert points.used.any(axis=1).all()


LARGE = [
    ("capsule", (0.3, 0.3, 0.4), LYING),
    ("box", (0.5, 0.4, 0.3), LEVEL),
    ("cylinder", (0.5, 0.5, 0.3), LEVEL),
    ("cylinder", (0.3, 0.3, 0.5), LYING),
]


@pytest.mark.parametrize(("kind", "size", "turn"), LARGE)
def test_a_large_shape_rests_on_a_spike(kind, size, turn):
    rng = np.random.default_rng(4)
    heights = np.zeros((41, 41))
    heights[20, 20] = 0.2
    gap = rng.uniform(-0.05, 0.009, WORLDS)
    center = spots(rng) * (1, 0, 0) + np.outer(0.5 + gap, (0, 0, 1))
    points = collide(kind, heights, size, center, turn)
    assert (points.used.sum(axis=1) == 1).all()
    point = points.deepest()
    np.testing.assert_allclose(point.gap, gap, atol=1e-6)
    np.testing.assert_allclose(point.normal - (0, 0, 1), 0, atol=1e-5)
    np.testing.assert_allclose(point.position, np.outer(0.2 + gap / 2, (0, 0, 1)), atol=1e-6)


@pytest.mark.parametrize(("kind", "size", "turn"), LARGE)
def test_a_large_shape_bridges_two_ridges(kind, size, turn):
    rng = np.random.default_rng(5)
    heights = np.zeros((41, 41))
    heights[[16, 25]] = 0.2
    turn = about((0, 0, 1), rng.uniform(-0.4, 0.4, WORLDS) * (np.arange(WORLDS) % 2)) @ turn
    points = collide(kind, heights, size, spots(rng, 0.05) + (0, 0, 0.499), turn)
    np.testing.assert_allclose(points.gap[points.used], -0.001, atol=1e-6)
    np.testing.assert_allclose(points.normal[points.used] - (0, 0, 1), 0, atol=1e-5)
    for x in (-0.2, 0.25):
        on_ridge = points.used & (abs(points.position[..., 0] - x) < 1e-5)
        assert (on_ridge.sum(axis=1) == (1 if size[0] == 0.3 else 2)).all()


@pytest.mark.parametrize(("kind", "size", "turn"), LARGE[1:3])
def test_a_bed_of_nails_gives_a_wide_and_steady_stance(kind, size, turn):
    rng = np.random.default_rng(6)
    heights = np.zeros((41, 41))
    heights[::2, ::2] = 0.1
    center, turn = spots(rng) + (0, 0, 0.4), about((0, 0, 1), rng.uniform(0, 6, WORLDS))
    points = collide(kind, heights, size, center, turn)
    assert surrounds(points, center)
    assert (np.linalg.norm((points.position - center[:, None])[..., :2], axis=-1) > 0.35).all()


def test_any_three_peaks_that_carry_a_box_are_kept_among_many():
    rng = np.random.default_rng(7)
    heights = np.zeros((41, 41))
    heights[::2, ::2] = rng.uniform(0.094, 0.098, (21, 21))
    heights[[26, 22, 14], [22, 26, 14]] = 0.1
    center = spots(rng, 0.03) + (0, 0, 0.4)
    points = collide("box", heights, (0.5, 0.5, 0.3), center)
    assert ((abs(points.gap) < 1e-6).sum(axis=1) == 3).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_buried_shape_is_pushed_up_and_one_beyond_the_edge_is_free(kind):
    rng = np.random.default_rng(8)
    heights, size, turn = rng.uniform(0, 0.05, (21, 21)), np.array(SIZES[kind]), random_turns(rng)
    depth = rng.uniform(0.3, 5, WORLDS)
    points = collide(kind, heights, size, spots(rng) - np.outer(depth, (0, 0, 1)), turn)
    assert (points.deepest().gap < -0.7 * depth).all()
    assert (points.normal[..., 2] > 0.7).all()

    center = np.resize(
        [(1.3, 0, 0), (-1.3, 0.9, -1), (0, 1.3, 0), (0, -1e9, 0), (0, 0, 1)], (64, 3)
    )
    assert not collide(kind, heights, size, center, turn).used.any()


def test_a_thin_plate_that_is_run_through_by_a_spike_is_pushed_up():
    heights = np.zeros((41, 41))
    heights[20, 20] = 0.3
    center = spots(np.random.default_rng(9), 0.1) + (0, 0, 0.2)
    for kind in ("box", "cylinder"):
        point = collide(kind, heights, (0.4, 0.4, 0.005), center).deepest()
        np.testing.assert_allclose(point.gap, -0.105, atol=1e-6)
        np.testing.assert_allclose(point.normal[:, 2], 1, atol=1e-6)


class Prisms:
    """A field as MuJoCo's convex meshes, one under each triangle, and a shape above it."""

    def __init__(self, heights, extent, kind, size):
        x, y = (np.linspace(-e / 2, e / 2, n) for e, n in zip(extent, heights.shape, strict=True))
        tops = [
            [(x[a], y[b], heights[a, b]) for a, b in ((i, j), middle, (i + 1, j + 1))]
            for i in range(len(x) - 1)
            for j in range(len(y) - 1)
            for middle in ((i + 1, j), (i, j + 1))
        ]
        meshes = "".join(
            f'<mesh name="{k}" vertex="{spaced(np.ravel(top + [(*p[:2], -1) for p in top]))}"/>'
            for k, top in enumerate(tops)
        )
        geoms = "".join(f'<geom type="mesh" mesh="{k}"/>' for k in range(len(tops)))
        size = size if kind == "box" else size[::2]
        self.model = mujoco.MjModel.from_xml_string(
            f'<mujoco><option ccd_tolerance="1e-9" ccd_iterations="200"/><asset>{meshes}</asset>'
            f'<worldbody>{geoms}<body mocap="true"><geom type="{kind}" size="{spaced(size)}"/>'
            "</body></worldbody></mujoco>"
        )
        self.data = mujoco.MjData(self.model)
        self.middles = np.mean(tops, axis=1)[:, :2]
        self.radius = np.linalg.norm(size) + size[0] + np.hypot(x[1] - x[0], y[1] - y[0])

    def distance(self, center, turn):
        self.data.mocap_pos[0] = center
        mujoco.mju_mat2Quat(self.data.mocap_quat[0], turn.ravel())
        mujoco.mj_kinematics(self.model, self.data)
        near = np.flatnonzero(np.linalg.norm(self.middles - center[:2], axis=1) < self.radius)
        shape = self.model.ngeom - 1
        return min(mujoco.mj_geomDistance(self.model, self.data, k, shape, 1, None) for k in near)

    def lowered(self, center, turn, gap):
        """The centre, let down until the distance is about `gap`, and that distance."""
        for _ in range(30):
            if (distance := self.distance(center, turn)) < 1.5 * gap:
                break
            center = center - (0, 0, distance - gap)
        return *center, self.distance(center, turn)


@cache
def rough_poses(kind, roughness, scale):
    """A field, and shapes that all but touch it, also at its border."""
    rng = np.random.default_rng(10)
    heights, extent = rng.uniform(-roughness, roughness, (7, 6)), (0.9, 0.6)
    size, turn = np.array(SIZES[kind]) * scale, random_turns(rng)
    turn[::2] = about((0, 0, 1), rng.uniform(0, 6, WORLDS // 2)) @ about((1, 0, 0), 0.1)
    turn[::4] = turn[::4] @ LYING
    start = rng.uniform((-0.44, -0.29, 0.7), (0.44, 0.29, 0.7), (WORLDS, 3))
    prisms = Prisms(heights, extent, kind, size)
    rows = np.array([prisms.lowered(*pose, 2e-4) for pose in zip(start, turn, strict=True)])
    return heights, extent, size, rows[:, :3], turn, rows[:, 3]


@pytest.mark.parametrize(("roughness", "scale"), [(0.03, 1), (0.15, 1), (0.1, 0.1)])
@pytest.mark.parametrize("kind", KINDS)
def test_rough_ground_against_mujoco(kind, roughness, scale):
    heights, extent, size, center, turn, distance = rough_poses(kind, roughness, scale)
    # The field is moved and turned, and the shapes with it.
    place, axes = np.array([0.3, -0.2, 0.1]), random_turns(np.random.default_rng(11))
    center, turn = place + np.einsum("wij,wj->wi", axes, center), axes @ turn
    points = collide(kind, heights, size, center, turn, extent=extent, frame=(place, axes))
    np.testing.assert_allclose(points.deepest().gap, distance, atol=5e-6)
    on_shape = points.position + points.normal * (points.gap * points.used / 2)[..., None]
    outside = shape_distance(kind, size, center, turn, on_shape)
    np.testing.assert_allclose(outside[np.arange(WORLDS), points.gap.argmin(1)], 0, atol=5e-6)
    assert (outside[points.used] < 5e-6).all()  # a capsule's higher ball is partly inside it


@pytest.mark.parametrize(("roughness", "scale"), [(0.15, 1), (0.1, 0.1)])
@pytest.mark.parametrize("kind", KINDS)
def test_an_overlap_of_any_depth_is_found(kind, roughness, scale):
    heights, extent, size, center, turn, _ = rough_poses(kind, roughness, scale)
    for depth in np.geomspace(0.005, 1, 12):
        point = collide(kind, heights, size, center - (0, 0, depth), turn, extent=extent).deepest()
        assert (point.gap < 0).all() and (point.normal[:, 2] > 0).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_worlds_bits_do_not_depend_on_the_others(kind):
    heights, extent, size, center, turn, _ = rough_poses(kind, 0.15, 1)
    first = collide(kind, heights, size, center, turn, extent=extent)
    others = np.arange(WORLDS) % 2 == 1
    center = np.where(others[:, None], (0, 0, -1), center)
    center[1] = np.nan
    given = arguments(heights, size, center, turn, extent=extent, reach=np.where(others, 1, 0.01))
    for before, after in zip(first, searched(kind, *given)[0], strict=True):
        np.testing.assert_array_equal(before[~others], after[~others])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_gradients_match_differences_and_are_finite_in_degenerate_poses(kind):
    rng = np.random.default_rng(12)
    heights, extent, size, center, turn, _ = rough_poses(kind, 0.15, 1)
    points = collide(kind, heights, size, center, turn, extent=extent)
    chosen = points.gap == points.gap.min(axis=1, keepdims=True)
    weights = [rng.normal(size=array.shape).astype(np.float32) for array in points]
    weights = tuple((weight.T * chosen.T).T for weight in weights)
    given = arguments(heights, size, center, turn, extent=extent)
    again, (by_center, by_turn) = with_gradient(kind, given, weights)
    for first, second in zip(points, again, strict=True):
        np.testing.assert_allclose(first[points.used], second[points.used], atol=2e-5)

    move, axis = rng.normal(size=(WORLDS, 3)) * 0.2, random_turns(rng)[:, 0]

    def weighed(step):
        pose = center + move * step, about(axis, np.full(WORLDS, step)) @ turn
        moved = collide(kind, heights, size, *pose, extent=extent).deepest()
        pairs = zip(moved, weights, strict=True)
        return sum((array * weight[chosen]).reshape(WORLDS, -1).sum(1) for array, weight in pairs)

    step = 2e-4
    turning = np.cross(axis[:, None], turn.swapaxes(1, 2)).swapaxes(1, 2)
    rate = (by_center * move).sum(1) + (by_turn * turning).sum((1, 2))
    behind, ahead = np.diff([weighed(-step), weighed(0), weighed(step)], axis=0) / step
    smooth = abs(ahead - behind) < 0.05 + 0.02 * abs(ahead)  # no other feature takes over
    assert smooth.mean() > 0.9
    np.testing.assert_allclose(rate[smooth], (ahead + behind)[smooth] / 2, 0.02, 0.02)

    # Exactly on samples, along edges, touching, buried, in the air, and beyond the border.
    center = rng.choice([0, 0.05, 0.5, 1, -1, 3], (WORLDS, 3))
    center[::2, 2] = size[2]
    turn = np.resize([LEVEL, LEVEL, LYING], (WORLDS, 3, 3))
    heights = np.zeros((41, 41))
    heights[21, 21] = 0.05
    ones = tuple(np.ones_like(weight) for weight in weights)
    result = with_gradient(kind, arguments(heights, size, center, turn), ones)
    assert all(np.isfinite(array).all() for array in jax.tree.leaves(result))
