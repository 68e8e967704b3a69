"""Scenes whose every number is a parameter with a value per world.

One compiled gradient then gives all central differences, or visits many singular points, at once.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import argusjax as aj
from tests.support import GhostScene

HUGE = 1e30
# These are traced in both precisions, and jax 0.12 remembers what it made of a float64 array.
X, Y, Z = np.eye(3, dtype=np.float32)
SKEW = np.array([0.6, -0.3, 0.5], np.float32)
BOX = aj.Box(size=(0.3, 0.2, 0.1))


@dataclass(eq=False)
class Rig:
    scene: aj.Scene
    # For each parameter: an ordinary value, and then any at which something is singular.
    values: dict[str, tuple[float, ...]]
    prepare: Callable
    control: Callable = lambda s, p, time: None
    read: Callable = lambda s: []
    ticks: int = 30


def along(amount, direction):
    return amount[:, None] * direction


def losses(rig):
    """From the parameters and a state to each world's loss, summed over the trajectory."""
    sim = aj.Simulation(rig.scene)

    def record(s):
        bodies = s.entities()
        readings = [bodies.position, bodies.orientation, 0.1 * bodies.velocity, *rig.read(s)]
        flat = jnp.hstack([each.reshape(s.worlds, -1) for each in readings])
        return jnp.sum(jnp.sin(flat + np.arange(flat.shape[1])), axis=1)

    def function(p, state):
        s = sim.with_state(state)
        rig.prepare(s, p)
        rows = s.rollout(
            rig.ticks, control=lambda s, tick: rig.control(s, p, tick * s.dt), record=record
        )
        return jnp.where(s.diverged, 0, rows.sum(axis=0)), s.diverged

    return function


@cache
def gradients(rig, x64):
    """From the same to each world's loss, whether it diverged, and its gradient."""
    loss = losses(rig)

    def function(p, state):
        values, pull, diverged = jax.vjp(lambda p: loss(p, state), p, has_aux=True)
        return values, diverged, pull(jnp.ones_like(values))[0]

    return jax.jit(function)


def assert_matches_central_differences(rig, mode):
    """Worlds 2k and 2k + 1 are a step to either side along parameter k. Needs float64."""
    names = list(rig.values)
    sim = aj.Simulation(rig.scene, worlds=2 * len(names))
    ordinary = np.array([rig.values[name][0] for name in names], float)
    own = np.eye(len(names)).repeat(2, axis=1)
    steps = 1e-5 * np.abs(ordinary)
    p = ordinary[:, None] + steps[:, None] * own * np.tile([1, -1], len(names))
    p, seeds = (dict(zip(names, each, strict=True)) for each in (p, own))
    if mode == "reverse":
        values, diverged, found = gradients(rig, True)(p, sim.state)
        slopes = sum(seeds[name] * found[name] for name in names)
    else:
        values, slopes, diverged = jax.jit(
            lambda p: jax.jvp(lambda p: losses(rig)(p, sim.state), (p,), (seeds,), True)
        )(p)
    assert values.dtype == np.float64 and not diverged.any()
    differences = np.asarray(values[::2] - values[1::2]) / (2 * steps)
    errors = np.abs((slopes[::2] + slopes[1::2]) / 2 / differences - 1)
    report = {
        name: (float(d), float(e)) for name, d, e in zip(names, differences, errors, strict=True)
    }
    assert (np.abs(differences * ordinary) > 1e-3).all(), report  # each of them matters
    assert (errors < 1e-4).all(), report


def assert_finite_at_singular_points(rig, rounds=range(4)):
    """Each world draws its values, and loses some joints and bodies. The last one diverges."""
    worlds = 2 * len(rig.values)  # as above, so that both share a compiled gradient
    sim = aj.Simulation(rig.scene, worlds=worlds)
    gradient, start, index = gradients(rig, jax.config.x64_enabled), sim.state, np.arange(worlds)
    tree = sim.model.topology
    dynamic = [name for name, k in tree.body_indices.items() if tree.bodies[k].motion == "dynamic"]
    for seed in rounds:
        rng, p = np.random.default_rng(seed), {}
        # World 0 has only the first singular values, which leave all at rest.
        share = np.where(index == 0, 1, rng.random(worlds))
        for name, (ordinary, *singular) in rig.values.items():
            special = np.array(singular or [ordinary])
            special = special[rng.integers(len(special), size=worlds) * (index > 0)]
            usual = ordinary * rng.uniform(0.5, 1.5, worlds)
            p[name] = np.where(rng.random(worlds) < share, special, usual)
        sim.state = start
        some = (index % 3 == 2) & (index < worlds - 1)
        for joint in sim.joints().names:
            sim.joint(joint).detach(where=some & (rng.random(worlds) < 0.3))
        for body in dynamic:
            sim.entity(body).despawn(where=some & (rng.random(worlds) < 0.2))
            sim.entity(body).apply_torque(1e35 * SKEW, where=index == worlds - 1)
        _, diverged, found = gradient(p, sim.state)
        assert diverged[-1] and diverged.mean() < 0.25
        for name, slopes in found.items():
            assert np.isfinite(slopes).all(), (seed, name, np.flatnonzero(~np.isfinite(slopes)))
            assert not slopes[diverged].any(), (seed, name)
        assert sum(slopes.any() for slopes in found.values()) > len(found) / 2


_CHAIN = """<mujoco><compiler angle="radian"/>
<default><geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.04" contype="0" conaffinity="0"/>
  <joint range="-0.25 0.25" limited="true" damping="0.1" armature="0.01"/></default>
<worldbody><body name="top"><joint name="j0" axis="1 0 0.3"/><geom/>
  <body name="middle" pos="0 0 -0.3"><joint name="j1" axis="0 1 -0.3"/><geom/>
    <body name="end" pos="0 0 -0.3"><joint name="j2" axis="0.7 0.7 0.5"/><geom/>
</body></body></body></worldbody>
<actuator><motor joint="j0" gear="6"/><motor joint="j1" gear="4"/><position joint="j2" kp="9"/>
</actuator></mujoco>"""


@cache
def mechanisms():
    """Three doors, a chain, a four-bar, a slider on a ball joint, and a loose body."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "chain.xml")).write_text(_CHAIN)
        scene = aj.load_mjcf(path, dt=1 / 60, substeps=2)

    def add(name, position, kind=None, **joint):
        scene.add_body(name, BOX, mass=2, position=position, collide=False)
        if kind is not None:
            scene.add_joint(name, kind, body=name, **joint)

    for door in ("swing", "stop", "servo"):
        add(door, (0.5, 0, 1), "revolute", anchor=(0, 0, 1), axis=(0, 0.2, 1))
    scene.add_servo("servo", max_delay=0.1)
    a, b, c, d = np.array([(0, 0, 0), (0, 0, 0.3), (1, 0, 0.8), (1.2, 0, 0)])
    add("crank", (a + b) / 2, "revolute", anchor=a, axis=Y)
    add("coupler", (b + c) / 2, "revolute", connected_to="crank", anchor=b, axis=Y)
    add("rocker", (c + d) / 2, "revolute", connected_to="coupler", anchor=c, axis=Y)
    scene.add_joint("foot", "revolute", body="rocker", anchor=d, axis=Y)
    add("bob", (0.1, 0, -1), "ball", anchor=(0, 0, 0), stiffness=1)
    add("slider", (0.1, 0, -1.5), "prismatic", connected_to="bob", limits=(0, 1))
    add("loose", (0, 0, 0))

    def prepare(s, p):
        s.set_gravity(along(p["gravity"], -Z))
        s.joint("swing").set_motor(
            p["target"],
            mode="position",
            max_force=p["cap"],
            stiffness=p["stiffness"],
            damping=p["damping"],
            max_speed=p["top speed"],
        )
        stop = s.joint("stop")
        stop.set_motor(p["speed"], max_force=p["stop cap"])
        stop.set_limits((jnp.zeros_like(p["limit"]), p["limit"]))
        s.joint("servo").set_servo(delay=p["delay"], integral_gain=p["integral gain"])
        s.joint("crank").set_motor(p["crank speed"], max_force=p["crank cap"])
        passive = ("damping", "stiffness", "friction", "armature")
        s.joint("j0").set_passive(**{term: p[f"passive {term}"] for term in passive})
        s.joint("j1").set_limits((-p["chain limit"], p["chain limit"]))
        heavy = ("swing", "middle", "coupler", "slider")
        s.entities(heavy).set_mass(jnp.stack([p[f"{name} mass"] for name in heavy], axis=1))
        s.joint("j0").set_position(p["angle"])
        s.joint("j0").set_velocity(p["rate"])
        s.entity("loose").set_angular_velocity(along(p["spin"], SKEW))

    def control(s, p, time):
        s.set_controls(along(p["controls"], jnp.cos(9 * time + jnp.arange(3)) * SKEW))
        s.joint("servo").set_motor(p["ramp"] * time**2, mode="position", max_force=p["servo cap"])
        s.entity("loose").apply_torque(along(p["torque"], X))

    values = {
        "gravity": (9.81, 0),
        "target": (1.0, 0),
        "cap": (12.0, HUGE, 0),
        "stiffness": (100.0, 0, HUGE),
        "damping": (15.0, 0, HUGE),
        "speed": (1.5, 0, -1),
        "stop cap": (5.0, 0, HUGE),
        "top speed": (2.5, HUGE, 0),
        "limit": (0.4, 0, HUGE),
        "delay": (0.04, 0, 1 / 60),
        "integral gain": (300.0, 0),
        "ramp": (3.0, 0),
        "servo cap": (1.5, HUGE, 0),
        "crank speed": (4.0, 0),
        "crank cap": (6.0, 0, HUGE),
        "passive damping": (0.3, 0),
        "passive stiffness": (2.0, 0),
        "passive friction": (0.4, 0, 1e3),
        "passive armature": (0.05, 0),
        "chain limit": (0.01, 0, HUGE),
        "swing mass": (2.0, 1e-3, 1e4),
        "middle mass": (1.0,),
        "coupler mass": (1.5,),
        "slider mass": (1.0,),
        "angle": (0.1, 0, 0.25),
        "rate": (-0.5, 0),
        "spin": (4.0, 0),
        "controls": (0.9, 0),
        "torque": (0.05, 0),
    }

    def read(s):
        joints = s.joints()
        return [joints.position, 0.01 * joints.motor_force, 0.001 * joints.reaction_force]

    return Rig(scene, values, prepare, control, read)


@cache
def pulls():
    """One of each mover, kinematic joints with and without a cap, and a tool that docks."""
    scene = GhostScene(substeps=2)
    kinds = {
        "lift": aj.BodyPosition(),
        "gyro": aj.BodyGyro(),
        "cruise": aj.BodyVelocity(),
        "push": aj.BodyForce(),
        "jet": aj.BodyThrust(at=(0.02, 0.01, 0)),
    }
    for name in (*kinds, "gate", "grip", "host", "tool"):
        scene.add_body(name, BOX, mass=2, center_of_mass=(0.02, 0, 0.01))
    for name, mover in kinds.items():
        scene.add_mover(name, mover, body=name)
    scene.add_kinematic_joint("gate", body="gate")
    scene.add_kinematic_joint("grip", body="grip", max_force=40)
    for k, side in enumerate((0.1, -0.1)):
        pull = {"attraction_range": 1.0, "attraction_force": 1}
        scene.add_socket(f"m{k}", body="tool", polarity="male", position=(0, side, 0), **pull)
        scene.add_socket(f"f{k}", body="host", polarity="female", position=(0, side, 0))
    scene.add_socket_group("mount", [("m0", "f0"), ("m1", "f1")])

    def prepare(s, p):
        s.set_gravity(along(p["gravity"], -Z))
        s.entity("lift").set_mass(p["mass"])
        s.mover("lift").set(
            position=along(p["goal"], SKEW),
            p=p["p"],
            d=p["d"],
            max_force=along(p["cap"], X + Y + Z),
        )
        turn = jnp.hstack([jnp.cos(p["turn"])[:, None], along(jnp.sin(p["turn"]), SKEW)])
        s.mover("gyro").set(
            orientation=turn, p=p["gyro p"], d=p["gyro d"], max_torque=along(p["twist"], X + Y + Z)
        )
        s.mover("cruise").set(velocity=along(p["velocity"], SKEW), p=p["cruise p"])
        s.mover("push").set(force=along(p["force"], SKEW))
        s.mover("jet").set(force=along(p["thrust"], SKEW))
        s.socket("m0").set(attraction_force=p["attraction"], attraction_torque=p["alignment"])
        s.entity("tool").set_mass(p["tool mass"])
        s.entity("tool").set_position(along(p["distance"], SKEW))

    def control(s, p, time):
        s.kinematic_joint("gate").set_position(along(p["path"], SKEW * jnp.sin(5 * time)))
        s.kinematic_joint("grip").set_position(along(p["reach"], SKEW))

    values = {
        "gravity": (9.81, 0),
        "mass": (2.0, 1e4),
        "goal": (1.0, 0),
        "p": (150.0, 0, 1e4, HUGE),
        "d": (20.0, 0, 1250, HUGE),
        "cap": (70.0, HUGE, 0),
        "turn": (0.6, 0),
        "gyro p": (200.0, 0, HUGE),
        "gyro d": (25.0, 0, HUGE),
        "twist": (0.8, HUGE, 0),
        "velocity": (2.0, 0),
        "cruise p": (30.0, 0, HUGE),
        "force": (10.0, 0),
        "thrust": (5.0, 0),
        "path": (0.5, 0),
        "reach": (0.3, 0),
        "attraction": (12.0, HUGE, 0),
        "alignment": (0.02, HUGE, 0),
        "tool mass": (1.0, 1e3),
        "distance": (0.15, 0, 5),
    }
    return Rig(scene, values, prepare, control, lambda s: [0.01 * s.mover("lift").last_force])


@cache
def random_scene(seed):
    """Bodies of random shapes that touch the ground and each other, with random joints."""
    rng = np.random.default_rng(seed)
    scene, names = aj.Scene(substeps=2), [f"body{k}" for k in range(4)]
    scene.add_ground()
    if not seed % 2:
        # Its top is flush with the ground, and its sides with those of the bodies on it.
        scene.add_body("table", aj.Box((0.4, 0.2, 0.2)), position=(0.1, 0, -0.1), motion="anchored")
    scene.add_body("ball", aj.Sphere(0.1, restitution=0 if seed % 2 else 0.8))
    shapes = aj.Sphere(0.1), aj.Cylinder(0.1, 0.2) if seed % 2 else aj.Box((0.2, 0.2, 0.2))
    for k, name in enumerate(names):
        position = (0.2 * (k % 2), 0, 0.1 + 0.2 * (k // 2))
        scene.add_body(name, shapes[(k + rng.integers(2)) % 2], mass=1, position=position)
    for name, kind in (("first", "revolute"), ("second", rng.choice(["prismatic", "ball"]))):
        body, other = map(str, rng.choice(names, 2, replace=False))
        axis = np.eye(3)[rng.integers(3)]
        scene.add_joint(name, str(kind), body=body, connected_to=other, axis=axis)

    def prepare(s, p):
        s.set_gravity(along(p["gravity"], -Z))
        s.entity("body0").set_friction(p["friction"])
        for name in (*names[1:], "ball"):
            s.entity(name).set_friction(p["other friction"])
        s.entity("ball").set_position(along(p["aside"], Y) + 0.6 * Z)
        s.entity("ball").set_velocity(along(p["throw"], -Z))
        s.entity("body3").set_mass(p["mass"])
        s.joint("first").set_motor(p["speed"], max_force=p["cap"])
        s.joint("first").set_limits((-p["limit"], p["limit"]))

    def control(s, p, time):
        s.entity("body0").apply_force(along(p["force"], X))

    values = {
        "gravity": (9.81, 0, 9.81),
        "friction": (0.5, 0.5, 0, 100),
        "other friction": (0.5, 0, 0),
        "aside": (0.25, 0, 0.1, 0.2),
        "throw": (4.0, 0, 3, 30),
        "mass": (1.0, 1, 100),
        "speed": (3.0, 0),
        "cap": (1.0, 0, HUGE),
        "limit": (0.2, 0, HUGE),
        "force": (20.0, 0),
    }
    return Rig(scene, values, prepare, control, lambda s: [0.01 * s.entities().contact_force], 12)
