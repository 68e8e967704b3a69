"""Ray casts. They take no step, and share one scene and few shapes of input."""

from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import argusjax as aj
from tests.support import all_finite, rotations, spaced

WORLDS, RAYS = 3, 400
DOWN = (0, 0, -1)
HEIGHTS = np.random.default_rng(0).uniform(0, 0.8, (9, 6))
HEIGHTS[0, 0], HEIGHTS[-1, -1] = 0, 0.8  # MuJoCo scales its samples to this range
TILT = (np.cos(0.1), np.sin(0.1), 0, 0)
OFFSET = {"position": (0.2, 0, 0.1), "orientation": (0.8, 0, 0.6, 0)}


@cache
def _simulation():
    scene = aj.Scene()
    scene.add_ground()
    hills = aj.Heightfield(HEIGHTS, size=(4, 3), layer="terrain")
    scene.add_body("hills", hills, position=(5, 0, 0.5), orientation=TILT, motion="anchored")
    mesa = aj.Heightfield(np.full((3, 4), 0.25), size=(2, 2), layer="terrain")
    scene.add_body("mesa", mesa, position=(0, 20, 1), motion="anchored")
    scene.add_body("ball", aj.Sphere(0.5, layer="toys"), position=(0, 0, 2))
    scene.add_body("pill", aj.Capsule(0.3, 1), position=(0, 2, 2))
    crate = [aj.Box((1, 0.6, 0.4), layer="toys"), aj.Box((0.3, 0.3, 1.2), **OFFSET)]
    scene.add_body("crate", crate, position=(0, -2, 2))
    scene.add_body("can", aj.Cylinder(0.4, 0.6), position=(-2, 0, 2))
    scene.add_body("zone", aj.Sphere(1, trigger=True), position=(0, 0, 4), motion="anchored")
    scene.add_body("ghost", aj.Sphere(1), position=(0, 0, 4), motion="anchored", collide=False)
    return aj.Simulation(scene, worlds=WORLDS)


@pytest.fixture
def sim():
    return _simulation().with_state(_simulation().state)


def posed(sim, **fields):
    """Written straight into the state, as a write through a handle would cost a compile."""
    fields = {name: jnp.asarray(value) for name, value in fields.items()}
    return sim.with_state(replace(sim.state, bodies=replace(sim.state.bodies, **fields)))


def many(sim, origin, direction, **options):
    """A few rays, repeated up to the shape that is compiled already, in the first world."""
    rays = np.broadcast_arrays(np.atleast_2d(origin), np.atleast_2d(direction))
    repeated = (np.broadcast_to(np.resize(r, (RAYS, 3)), (WORLDS, RAYS, 3)) for r in rays)
    hits = sim.raycast(*repeated, **options)
    return jax.tree.map(lambda array: np.asarray(array)[0, : len(rays[0])], hits)


def names(sim, hits):
    return [(*sim.entities().names, None)[body] for body in hits.body]


def scattered(sim, rng):
    """The simulation with its bodies turned anyhow, and rays aimed near them and at the hills."""
    orientation = np.array(sim.state.bodies.orientation)
    turns = rng.normal(size=(WORLDS, 4, 4))
    orientation[:, 3:7] = turns / np.linalg.norm(turns, axis=-1, keepdims=True)
    position = np.asarray(sim.state.bodies.position)[0]
    target = position[rng.choice([1, 1, 3, 4, 5, 6], (WORLDS, RAYS))]
    target = target + rng.normal(size=target.shape) * np.where(target[..., :1] == 5, 0.8, 0.3)
    origin = rng.uniform((-4, -4, 3.2), (8, 4, 5), target.shape)
    return posed(sim, orientation=orientation), origin, target - origin


def test_against_mujoco(sim):
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco>
        <asset><hfield name="h" nrow="6" ncol="9" size="2 1.5 0.8 5"/></asset>
        <worldbody>
          <geom type="plane" size="0 0 1"/>
          <body pos="5 0 0.5" quat="{spaced(TILT)}"><geom type="hfield" hfield="h"/></body>
          <body/>
          <body mocap="true" pos="0 0 2"><geom size="0.5"/></body>
          <body mocap="true" pos="0 2 2"><geom type="capsule" size="0.3 0.5"/></body>
          <body mocap="true" pos="0 -2 2">
            <geom type="box" size="0.5 0.3 0.2"/>
            <geom type="box" size="0.15 0.15 0.6" pos="0.2 0 0.1" quat="0.8 0 0.6 0"/>
          </body>
          <body mocap="true" pos="-2 0 2"><geom type="cylinder" size="0.4 0.3"/></body>
        </worldbody></mujoco>"""
    )
    model.hfield_data[:] = HEIGHTS.T.ravel() / 0.8
    data = mujoco.MjData(model)
    sim, origin, direction = scattered(sim, np.random.default_rng(1))
    hits = jax.tree.map(np.asarray, sim.raycast(origin, direction, ignore="mesa"))
    direction /= np.linalg.norm(direction, axis=-1, keepdims=True)

    def reference(start, heading):
        geom = np.zeros(1, np.int32)
        distance = mujoco.mj_ray(model, data, start, heading, None, 1, -1, geom)
        return distance, model.geom_bodyid[geom[0]] if distance >= 0 else -1

    for world in range(WORLDS):
        data.mocap_quat[:] = np.asarray(sim.state.bodies.orientation)[world, 3:7]
        mujoco.mj_kinematics(model, data)
        for ray in np.ndindex(RAYS):
            at = world, *ray
            distance, body = reference(origin[at], direction[at])
            assert (hits.body[at], hits.hit[at]) == (body, body >= 0)
            if body >= 0:
                assert hits.distance[at] == pytest.approx(distance, rel=2e-5)
                point = origin[at] + direction[at] * distance
                np.testing.assert_allclose(hits.position[at], point, atol=2e-5 * distance)
                # The distance falls fastest along the normal.
                moved = [
                    reference(origin[at] + step, direction[at])[0] for step in np.eye(3) * 1e-7
                ]
                normal = np.subtract(moved, distance)
                np.testing.assert_allclose(
                    hits.normal[at], normal / np.linalg.norm(normal), atol=1e-3
                )
    assert set(hits.body.ravel()) >= {0, 1, 3, 4, 5, 6}


def test_rays_along_axes_and_faces(sim):
    cases = [
        ((0, 0, 9), (0, 0, -1e-20), "ball", 6.5, (0, 0, 1)),
        ((0, 2, 9), (0, 0, -1e20), "pill", 6.2, (0, 0, 1)),
        ((0, 2, 0.2), (0, 0, 1), "pill", 1.0, (0, 0, -1)),
        ((0, 5, 2.5), (0, -1, 0), "pill", 2.7, (0, 1, 0)),
        ((-2.1, 0, 9), DOWN, "can", 6.7, (0, 0, 1)),
        ((-9, 0, 2.1), (1, 0, 0), "can", 6.6, (-1, 0, 0)),
        ((-0.4, -9, 2.15), (0, 1, 0), "crate", 6.7, (0, -1, 0)),
        ((-2.5, 0, 9), DOWN, "ground", 9, (0, 0, 1)),
        ((-1000, 0, 2.35), (1, 0, 0), "ball", 1000 - 0.1275**0.5, (-2 * 0.1275**0.5, 0, 0.7)),
        ((0, 20, 5), DOWN, "mesa", 3.75, (0, 0, 1)),
        ((1, 21, 5000), DOWN, "mesa", 4998.75, (0, 0, 1)),
        ((-3, 20, 4.25), (1, 0, -1), "mesa", 18**0.5, (0, 0, 1)),
        ((-3, 20, 1), (1, 0, 0), "mesa", 2, (-1, 0, 0)),
        ((0, 25, 0.1), (0, -1, 0), "mesa", 4, (0, 1, 0)),
        ((-3, 20, 1.26), (1, 0, 0), None, 1e30, (0, 0, 0)),
        ((-1.5, 20, 5), DOWN, "ground", 5, (0, 0, 1)),
        ((0, 18.5, -1), DOWN, None, 1e30, (0, 0, 0)),
        ((1.5, 20, -1), (-1e-7, 0, -1), None, 1e30, (0, 0, 0)),
        ((9, 9, 9), (0, 0, 1), None, 1e30, (0, 0, 0)),
    ]
    origin, direction, body, distance, normal = zip(*cases, strict=True)
    hits = many(sim, origin, direction)
    assert names(sim, hits) == list(body)
    np.testing.assert_allclose(hits.distance, distance, rtol=1e-6)
    np.testing.assert_allclose(hits.normal, normal, atol=2e-4)
    assert all_finite(hits)


def test_no_ray_slips_between_a_heightfields_triangles(sim):
    rng = np.random.default_rng(2)
    i, j = rng.integers(1, 8, RAYS), rng.integers(1, 5, RAYS)
    di, dj = rng.integers(0, 2, (2, RAYS))
    height = (HEIGHTS[i, j] + HEIGHTS[i + di, j + dj]) / 2
    local = np.column_stack([(i + di / 2) * 0.5 - 2, (j + dj / 2) * 0.6 - 1.5, height])
    heading = rng.integers(-1, 2, (RAYS, 3)) * (0.5, 0.6, 0) + (0, 0, -3)
    point, heading = local @ rotations(TILT).T + (5, 0, 0.5), heading @ rotations(TILT).T
    np.testing.assert_allclose(many(sim, point - heading, heading).position, point, atol=1e-5)


def test_a_ray_sees_out_of_the_shape_that_it_starts_in(sim):
    origin = [(0, 0, 2.4), (0, 2, 2.7), (0, 2, 1.3), (-0.4, -2.2, 2), (-2, 0, 2), (5, 0, 0.4)]
    assert names(sim, many(sim, origin, DOWN)) == ["ground"] * 6
    hits = many(sim, [(0, 0, -1), (5, 0, 0.4), (0, 0, 2)], [(0, 0, 1), (0, 0, 1), (0, 1, 0)])
    assert names(sim, hits) == ["ball", None, "pill"]


def test_filters_and_range(sim):
    def first(sim=sim, **options):
        return names(sim, many(sim, (0, 0, 9), DOWN, **options))[0]

    assert first() == "ball"  # through the trigger, and the body that does not collide
    assert first(ignore=["ball"]) == first(ignore=sim.entity("ball")) == "ground"
    assert first(ignore=[sim.entities(["ball", "ground"])]) is None
    assert first(layers=["default", "terrain"]) == "ground"
    assert first(layers="toys") == first(max_distance=6.5) == "ball"
    assert first(layers=[]) is None
    short = many(sim, (0, 0, 9), (0, 0, -4), max_distance=6)
    assert (short.hit, short.distance, short.body) == (False, 6, -1)
    np.testing.assert_array_equal([short.position[0], short.normal[0]], [(0, 0, 3), (0, 0, 0)])
    assert not many(sim, (0, 20, 5), DOWN, max_distance=3.7).hit

    alive = np.array(sim.state.bodies.alive)
    alive[1, 3] = False
    origin = np.broadcast_to((0, 0, 9), (WORLDS, RAYS, 3))
    assert posed(sim, alive=alive).raycast(origin, -origin).body[:, 0].tolist() == [3, 0, 3]


def test_other_values_and_filters_need_no_compile(sim):
    many(sim, (0, 0, 9), DOWN)
    with jax.no_tracing():
        many(sim, (1, 2, 3.5), (1, 1, 0), max_distance=4, ignore="can", layers="toys")


@pytest.mark.parametrize(
    ("origin", "direction", "reach", "expected"),
    [
        ((3,), (3,), (), (3,)),
        ((3, 3), (3,), (3,), (3,)),
        ((1, 5, 3), (3, 3), (), (3, 5)),
        ((3,), (3, 1, 3), (), (3, 1)),
        ((3, 1, 3), (3,), (1, 5), (3, 5)),
        ((3,), (1, 0, 3), (), (3, 0)),
    ],
)
def test_shapes_are_told_apart_by_rank(sim, origin, direction, reach, expected):
    hits = jax.eval_shape(
        lambda *given: sim.raycast(*given[:2], max_distance=given[2]),
        *map(np.ones, (origin, direction, reach)),
    )
    assert hits.hit.shape == hits.distance.shape == hits.body.shape == expected
    assert hits.position.shape == hits.normal.shape == (*expected, 3)


def test_a_single_world_reads_python_values():
    scene = aj.Scene()
    scene.add_body("ball", aj.Sphere(0.5), position=(0, 0, 2))
    sim = aj.Simulation(scene, worlds=2)
    sim = posed(sim, position=[[(0.0, 0, 2)], [(0, 0, 3)]])
    hits = sim.world(1).raycast((0, 0, 9), DOWN)
    assert vars(hits) == vars(aj.RayHits(True, 5.5, (0, 0, 3.5), (0, 0, 1), "ball"))
    assert sim.world(0).raycast((0, 0, 9), (0, 0, 1)).body is None
    hits = sim.world(0).raycast([(0, 0, 9), (1, 0, 9)], DOWN, max_distance=[7, 8])
    assert (hits.hit, hits.distance, hits.body) == ((True, False), (6.5, 8), ("ball", None))
    with pytest.raises(ValueError, match=r"expected \(3,\) for one ray or \(rays, 3\) for many"):
        sim.world(0).raycast(np.ones((2, 2, 3)), DOWN)
    with pytest.raises(RuntimeError, match="single-world view"):
        jax.eval_shape(lambda s: sim.with_state(s).world(0).raycast(DOWN, DOWN), sim.state)


def test_a_scene_without_solid_shapes():
    scene = aj.Scene()
    scene.add_body("ghost", aj.Sphere(1), collide=False)
    hits = aj.Simulation(scene, worlds=2).raycast((0, 0, 5), DOWN, max_distance=9)
    assert (hits.distance.tolist(), hits.body.tolist()) == ([9, 9], [-1, -1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"direction": (0, 0, 0)}, aj.RangeError, r"direction is \[0.0, 0.0, 0.0\]; give a finite"),
        ({"direction": [DOWN, DOWN, (0, np.nan, 1)]}, aj.RangeError, r"direction\[2\] is .*nan"),
        ({"origin": (np.inf, 0, 0)}, aj.RangeError, "origin is .*inf.*give finite numbers"),
        ({"max_distance": -1}, aj.RangeError, "max_distance is -1.0; give a number from 0"),
        ({"max_distance": np.inf}, aj.RangeError, "max_distance is inf"),
        (
            {"origin": np.ones((5, 3))},
            ValueError,
            r"origin has shape \(5, 3\).*\(1 or 3, rays, 3\)",
        ),
        ({"origin": 1.0}, ValueError, r"origin has shape \(\)"),
        ({"origin": [(0, 0), (0, 0, 1)]}, ValueError, "origin is ragged"),
        ({"origin": np.ones((1, 2, 3)), "max_distance": np.ones((3, 4))}, ValueError, "has 4 rays"),
        ({"direction": "down"}, TypeError, "direction is 'down'; give numbers"),
        ({"ignore": ["bal"]}, KeyError, "no body named 'bal'; nearest names: 'ball'"),
        ({"ignore": 3}, TypeError, "ignore has 3; give bodies' names or entities"),
        ({"layers": ["toy"]}, KeyError, "no layer named 'toy'; nearest names: 'toys'"),
        ({"layers": [1]}, TypeError, "layers has 1"),
    ],
)
def test_bad_input(sim, options, error, message):
    with pytest.raises(error, match=message):
        sim.raycast(**({"origin": (0, 0, 9), "direction": DOWN} | options))


def test_gradients_and_traced_bad_rays(sim):
    rng = np.random.default_rng(3)
    sim, origin, direction = scattered(sim, rng)
    origin[:, :3], direction[:, :3] = [(0, 0, 9), (-2, 0, 9), (9, 9, 9)], [DOWN, DOWN, (0, 0, 1)]
    origin[:, 3], direction[:, 4:7] = np.nan, [(0, 0, 0), (np.inf, 0, 0), (0, np.nan, -1)]
    weights = rng.normal(size=(WORLDS, RAYS, 7))

    def weighed(origin, direction, position):
        hits = posed(sim, position=position).raycast(origin, direction, max_distance=30)
        readings = jnp.concatenate([hits.distance[..., None], hits.position, hits.normal], -1)
        each = (readings * weights).sum(-1)
        return each.sum(), (each, hits)

    run = jax.jit(
        jax.grad(weighed, (0, 1, 2), has_aux=True),
        compiler_options={"xla_backend_optimization_level": 0},
    )
    position = sim.state.bodies.position
    gradients, (middle, hits) = jax.tree.map(np.asarray, run(origin, direction, position))
    assert all_finite((gradients, hits))
    assert not hits.hit[:, 2:7].any() and (hits.distance[:, 2:7] == 30).all()

    # Moving a body moves its hits as moving the rays the other way would, apart from the position.
    for body in (1, 3, 4, 5, 6):
        own = (hits.body == body)[..., None]
        expected = ((weights[..., 1:4] - gradients[0]) * own).sum(1)
        np.testing.assert_allclose(gradients[2][:, body], expected, rtol=1e-3, atol=1e-2)

    move, turn = rng.normal(size=(2, *origin.shape)) * 5e-4
    turn[:, :7] = move[:, :7] = 0
    behind, ahead = (
        sign * (run(origin + sign * move, direction + sign * turn, position)[1][0] - middle)
        for sign in (-1, 1)
    )
    smooth = abs(ahead - behind) < 3e-5 + 0.02 * abs(ahead)  # it stays on its face
    assert smooth.mean() > 0.9
    change = (gradients[0] * move + gradients[1] * turn).sum(-1)
    np.testing.assert_allclose(change[smooth], (ahead + behind)[smooth] / 2, rtol=0.01, atol=3e-5)
