"""The general test of convex shapes, against support functions and finite differences.

Each world has its own pair of shapes, so all kinds share one kernel.
"""

from functools import cache
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import argusjax as aj
from argusjax._collision.hull import between_boxes
from argusjax._collision.hull.convex import Convex, Roundness
from argusjax._collision.hull.derivative import Side, manifold_of
from argusjax._collision.hull.gjk import closest
from argusjax._collision.hull.touch import touch_of
from argusjax._collision.shapes import FAR, Solid
from argusjax._math.vector import Mat3, Vec3
from argusjax._scene.hull_tables import hull_tables
from tests.backend.kernels import program_of, run

WORLDS = 4096
RANDOM = np.random.default_rng(0)
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T * 2.0 - 1
ANGLES = np.arange(40) * np.pi / 20
BALL = RANDOM.normal(size=(500, 3))
CLOUDS = [
    CORNERS * 0.05,
    CORNERS[CORNERS[:, 0] + CORNERS[:, 2] < 2] * (0.5, 0.3, 0.1),  # a wedge
    CORNERS * (0.4, 0.3, 0.002),
    RANDOM.normal(size=(4, 3)) * 0.1,
    RANDOM.normal(size=(40, 3)) * (0.1, 0.05, 0.02),
    BALL / np.linalg.norm(BALL, axis=1, keepdims=True) * 0.1,
    [(0.04 * np.cos(angle), 0.04 * np.sin(angle), z) for angle in ANGLES for z in (0, 0.1)],
]
PRIMITIVES = [aj.Sphere(0.05), aj.Capsule(0.03, 0.2), aj.Box((0.1, 0.2, 0.3)), aj.Box((4, 4, 0.1))]
PRIMITIVES += [aj.Cylinder(0.1, 0.15)]
SHAPES = [*PRIMITIVES, aj.Ellipsoid((0.05, 0.1, 0.2))]
SHAPES += [aj.Mesh(cloud, collision="hull")._pieces()[0] for cloud in CLOUDS]
SIZES = np.array([shape._size() for shape in SHAPES])
TREE = SimpleNamespace(of_shapes=lambda _: np.array([shape._kind for shape in SHAPES]))


def collide(shapes, center, axes, size):
    hulls = jax.tree.map(
        lambda a: jnp.asarray(a, center.dtype if a.dtype == float else jnp.int32),
        hull_tables(SHAPES),
    )
    sides = [
        Side(
            Solid(Vec3.of(center[k]), Mat3(*map(Vec3.of, axes[k])), Vec3.of(size[k])),
            Roundness.of(TREE, shapes[k], center),
        )
        for k in range(2)
    ]
    still = jax.lax.stop_gradient(sides)
    both = [Convex.of(side.solid, side.roundness, shapes[k]) for k, side in enumerate(still)]
    found = closest(hulls, *both, between_boxes(still[0].solid, still[1].solid)[1], 1.0)
    points = manifold_of(*sides, touch_of(hulls, *both, found))
    return points.gap, points.normal.array(), points.position.array()


def support(shape, way):
    size = np.array(shape._size())
    if shape._kind == "hull":
        return size * shape.polytope.vertices[(shape.polytope.vertices @ (way * size)).argmax()]
    if shape._kind == "box":
        return size * np.sign(way)
    if shape._kind == "ellipsoid":
        return size**2 * way / np.linalg.norm(size * way)
    radial = way * (1, 1, shape._kind == "capsule")
    return size[0] * radial / (np.linalg.norm(radial) + 1e-12) + size * np.sign(way) * (0, 0, 1)


@cache
def planes(shape):
    return ConvexHull(shape.polytope.vertices * shape._size()).equations


def outside(shape, point):
    """The signed distance from the surface, to first order."""
    size = np.array(shape._size())
    if shape._kind == "hull":
        return (planes(shape) @ (*point, 1)).max()
    if shape._kind == "ellipsoid":
        return (np.sum((point / size) ** 2) - 1) / (2 * np.linalg.norm(point / size**2))
    radial, past = np.hypot(*point[:2]), np.abs(point) - size
    if shape._kind == "capsule":
        return np.hypot(radial, max(past[2], 0)) - size[0]
    return past.max() if shape._kind == "box" else max(radial - size[0], past[2])


def feature(shape, random):
    """A normal of the surface and a point that has it, on a face or an edge if there are any."""
    way = random.normal(size=3)
    if shape._kind == "hull":
        polytope, k = shape.polytope, random.integers(len(shape.polytope.faces))
        corners = polytope.vertices[polytope.faces[k]] * shape._size()
        way = polytope.planes[k, :3] / shape._size()
        return way / np.linalg.norm(way), random.dirichlet([0.5] * len(corners)) @ corners
    if shape._kind != "ellipsoid":
        way *= ((0, 0, 1), (1, 1, 0))[random.integers(2)]
    way /= np.linalg.norm(way)
    room = (way == 0) * random.uniform(-0.7, 0.7, 3) * (shape._kind != "ellipsoid")
    room *= (1, 1, 1) if shape._kind != "capsule" else (0, 0, 1)
    return way, support(shape, way) + room * shape._size()


def placed(seed, gaps, flat):
    """Pairs with these gaps along z, where `flat` says which of the two has a flat part there."""
    random = np.random.default_rng(seed)
    shapes = random.integers((0, len(PRIMITIVES)), len(SHAPES), (len(gaps), 2), np.int32)
    axes = Rotation.random(2 * len(gaps), seed).as_matrix().reshape(-1, 2, 3, 3)
    center = np.zeros((len(gaps), 2, 3))
    for world, k in np.ndindex(len(gaps), 2):
        shape, up = SHAPES[shapes[world, k]], np.array([0, 0, 1.0 - 2 * k])
        if flat[world, k]:
            way, point = feature(shape, random)
            x = np.cross(way, axes[world, k, 0])
            x /= np.linalg.norm(x)
            axes[world, k] = np.array([x, np.cross(way * up[2], x), way * up[2]]).T
        else:
            point = support(shape, axes[world, k] @ up)
        center[world, k] = (0, 0, k * gaps[world]) - point @ axes[world, k]
    return shapes, center - center[:, 1:], axes, SIZES[shapes]


def single(arrays):
    return [a.astype(np.float32) if a.dtype == float else a for a in arrays]


@pytest.fixture(scope="module")
def collided():
    program = program_of(collide, *single(placed(0, np.zeros(1), np.zeros((1, 2)))))
    return lambda arrays: [np.asarray(a, float) for a in run(program, *single(arrays))]


@pytest.fixture(scope="module")
def cases(collided):
    random = np.random.default_rng(1)
    gaps = random.choice([0, 1e-6, -1e-6, 1e-4, -1e-4, 3e-3, -1e-3, 0.05], WORLDS)
    arrays = placed(1, gaps, random.random((WORLDS, 2)) < 0.5)
    return gaps, arrays, collided(arrays)


def test_the_least_gap_is_the_signed_distance(cases):
    gaps, (shapes, center, axes, size), (gap, normal, _) = cases
    # A merged face may be warped, and the larger shape sets the rounding.
    warps = np.array([getattr(getattr(s, "polytope", 0), "warp", 0) for s in SHAPES])
    tolerance = ((4e-5 + 2 * warps[shapes]) * size.max(axis=2)).sum(axis=1)
    # No axis shows a wider gap than the true one, and the axis that placed them shows `gaps`.
    assert (gap.min(axis=1) > gaps - tolerance).all()
    assert (gap.min(axis=1) < gaps + tolerance)[gaps >= 0].all()
    for world in range(WORLDS):
        way, reach = normal[world, 0], 0
        for k, sign in enumerate((1, -1)):
            point = support(SHAPES[shapes[world, k]], axes[world, k] @ way * sign)
            reach += sign * way @ (center[world, k] + point @ axes[world, k])
        # A face gives the normal if it is within 0.015 rad of it.
        assert abs(gap[world].min() + reach) < tolerance[world] + 0.03 * size[world].max()


def test_each_point_is_half_way_between_the_surfaces(cases):
    gaps, (shapes, center, axes, size), (gap, normal, position) = cases
    for world, slot in np.argwhere(gap < FAR):
        for k, sign in enumerate((-0.5, 0.5)):
            end = position[world, slot] + sign * gap[world, slot] * normal[world, slot]
            error = outside(SHAPES[shapes[world, k]], axes[world, k] @ (end - center[world, k]))
            if shapes[world, k] == 1 and gap[world, slot] > gap[world].min():
                error = max(error, 0)  # Along a tilted capsule, a point to come may be inside it.
            assert abs(error) < 3e-3 * size[world].max() + 0.02 * abs(gap[world, slot])


def test_a_cube_on_a_cube_has_the_corners_of_their_overlap(collided):
    shift = np.random.default_rng(2).uniform(-0.09, 0.09, (WORLDS, 2))
    shift[::2, 0] = shift[::3, 1] = 0
    center = np.zeros((WORLDS, 2, 3))
    center[:, 0, :2], center[:, 0, 2] = shift, -0.0999
    shapes = np.full((WORLDS, 2), len(PRIMITIVES) + 1, np.int32)
    axes = np.broadcast_to(np.eye(3), (WORLDS, 2, 3, 3))
    gap, normal, position = collided((shapes, center, axes, SIZES[shapes]))
    np.testing.assert_allclose(gap, -1e-4, atol=1e-6)
    np.testing.assert_allclose(normal[..., 2], 1, atol=1e-6)
    low, high = np.maximum(shift, 0) - 0.05, np.minimum(shift, 0) + 0.05
    corners = np.stack([low, low, high, high], axis=1)
    np.testing.assert_allclose(np.sort(position[..., :2], axis=1), corners, atol=2e-6)


def test_derivatives_match_finite_differences(float64):
    random, count, step = np.random.default_rng(3), 1024, 1e-6
    gaps, flat = random.choice([2e-3, -2e-4], count), random.random((count, 2)) < 0.4
    shapes, center, axes, size = placed(3, gaps, flat)
    # A small turn takes flat parts off the kink at which they are parallel.
    axes = axes @ Rotation.from_rotvec(random.normal(size=(count, 3)) * 1e-3).as_matrix()[:, None]
    spin = np.cross(np.eye(3), random.normal(size=(count, 2, 1, 3)))
    growth = random.normal(size=size.shape)
    growth[..., 1] = np.where(shapes < len(PRIMITIVES), growth[..., 0], growth[..., 1])
    changes = random.normal(size=center.shape) * 0.1, axes @ spin, size * growth

    def with_derivative(shapes, *arrays):
        return jax.jvp(lambda *solids: collide(shapes, *solids), arrays[:3], arrays[3:])

    program = program_of(with_derivative, shapes, center, axes, size, *changes)

    def at(time):
        moved = (a + time * b for a, b in zip((center, axes, size), changes, strict=True))
        return list(map(np.asarray, run(program, shapes, *moved, *changes)))

    before, now, after = at(-step), at(0), at(step)
    used = (now[0] < FAR) & (before[0] < FAR) & (after[0] < FAR)
    for k, share in enumerate((0.99, 0.9, 0.9)):
        expected, found = ((after[k] - before[k]) / (2 * step))[used], now[k + 3][used]
        assert np.isfinite(found).all()
        errors = np.abs(found - expected).reshape(len(found), -1).max(axis=1)
        scale = 0.1 + np.abs(expected).reshape(len(found), -1).max(axis=1)
        assert np.mean(errors < 0.02 * scale) > share
