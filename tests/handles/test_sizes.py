"""Sizes that differ between worlds, against scenes that are declared with those sizes."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj

KINDS = {
    "sphere": (aj.Sphere, 0.1, 0.25),
    "box": (aj.Box, (0.2, 0.3, 0.4), (0.5, 0.1, 0.02)),
    "capsule": (lambda size, **rest: aj.Capsule(*size, **rest), (0.1, 0.3), (0.05, 0.7)),
    "cylinder": (lambda size, **rest: aj.Cylinder(*size, **rest), (0.1, 0.3), (0.3, 0.1)),
    "ellipsoid": (aj.Ellipsoid, (0.1, 0.2, 0.3), (0.4, 0.1, 0.2)),
}


def lumps(kind, size):
    scene, tetrahedron = aj.Scene(), np.vstack([np.eye(3), np.zeros(3)]) * 0.3
    given = {"dense": {}, "weighed": {"mass": 3}, "measured": {"mass": 3, "inertia": (1, 2, 2)}}
    for name, options in given.items():
        own = KINDS[kind][0](
            size, name=f"{name} part", position=(0.1, 0.2, 0), orientation=(1, 2, 3, 4)
        )
        others = (
            aj.Box((0.1, 0.1, 0.3)),
            aj.Mesh(tetrahedron, collision="hull", name=f"{name} mesh"),
        )
        scene.add_body(name, [own, *others], collide=False, **options)
    return aj.Simulation(scene, worlds=2)


@pytest.mark.parametrize("kind", KINDS)
def test_the_mass_is_that_of_a_body_declared_with_the_new_size(kind):
    _, old, new = KINDS[kind]
    sim, declared = lumps(kind, old), lumps(kind, new).state.parameters
    before = sim.state.parameters
    sim.shapes("* part").set_size(new, where=np.array([False, True]))
    sim.reset()
    assert_allclose(sim.shape("dense part").size, [old, new], rtol=1e-6)
    after = sim.state.parameters
    for name in ("mass", "center_of_mass", "inertia", "shape_size"):
        assert (getattr(after, name)[0] == getattr(before, name)[0]).all()
        # A body with a given inertia keeps its centre of mass too.
        rows = slice(2) if name == "center_of_mass" else slice(None)
        assert_allclose(getattr(after, name)[1, rows], getattr(declared, name)[1, rows], 1e-4, 1e-6)


def test_bad_sizes_are_refused_by_name():
    sim = lumps("box", (1, 1, 1))
    before = sim.state.parameters.mass
    with pytest.raises(aj.RangeError, match=r"shape 'dense part'.*world 1.*size has the value -1"):
        sim.shape("dense part").set_size([(2, 2, 2), (1, -1, 1)])
    assert (sim.state.parameters.mass == before).all()
    with pytest.raises(TypeError, match="'dense mesh' is a mesh, whose size is fixed"):
        sim.shape("dense mesh").set_size((1, 1, 1))


def test_a_ball_rests_and_is_hit_at_its_own_radius_and_both_have_its_gradient():
    scene, radii = aj.Scene(), np.float32([0.05, 0.1, 0.2])
    scene.add_ground()
    scene.add_body("ball", aj.Sphere(0.1, name="ball"), position=(0, 0, 0.2))
    sim = aj.Simulation(scene, worlds=3)

    def top(radii):
        own = sim.with_state(sim.state)
        own.shape("ball").set_size(radii)
        own.step(40)
        return own.entity("ball").position[:, 2], 1 - own.raycast((0, 0, 1), (0, 0, -1)).distance

    found, slopes = jax.jit(lambda radii: jax.jvp(top, (radii,), (1 + 0 * radii,)))(radii)
    assert_allclose(found, [radii, 2 * radii], atol=2e-4)
    assert_allclose(slopes, [[1] * 3, [2] * 3], rtol=0.02)


def test_patterns_stand_for_their_matches_in_the_order_declared():
    sim = lumps("box", (1, 1, 1))
    assert sim.entities("*ed").names == ("weighed", "measured")
    assert sim.entities(["measured", "*"]).names == ("measured", "dense", "weighed")
    assert sim.shapes("[dm]* part").names == ("dense part", "measured part")
    sim.shapes("* part").set_friction(np.array([0.25, 0.5, 1]))
    assert sim.shapes("* part").friction.tolist() == [[0.25, 0.5, 1]] * 2
    with pytest.raises(KeyError, match=r"no shape named '\*foot'"):
        sim.shapes("*foot")
