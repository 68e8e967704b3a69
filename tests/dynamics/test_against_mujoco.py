import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import GYMNASIUM, GhostScene, rotations, spaced, trace


def reference(path, fine):
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.timestep, model.opt.integrator = fine, mujoco.mjtIntegrator.mjINT_RK4
    return model, mujoco.MjData(model)


@pytest.mark.parametrize(
    "name, size",
    [
        ("reacher", 0.02),
        pytest.param("inverted_pendulum", 0.1, marks=pytest.mark.slow),
        pytest.param("inverted_double_pendulum", 0.004, marks=pytest.mark.slow),
    ],
)
def test_gymnasium_models_follow_mujoco_and_closer_with_more_substeps(name, size):
    path = GYMNASIUM / f"{name}.xml"
    dt = mujoco.MjModel.from_xml_path(str(path)).opt.timestep
    model, data = reference(path, dt / 50)
    ticks = round(0.5 / dt)
    controls = size * np.cos(8 * dt * np.arange(ticks)[:, None] + np.arange(model.nu))
    expected = []
    for data.ctrl in controls:
        mujoco.mj_step(model, data, 50)
        assert data.nefc == 0
        expected.append(data.qpos.copy())
    assert np.ptp(expected, axis=0).max() > 0.05

    errors = []
    for substeps in (1, 4):
        sim = aj.Simulation(aj.load_mjcf(path, substeps=substeps))
        joints = sim.joints([model.joint(k).name for k in range(model.njnt)])
        positions = []
        for row in controls:
            sim.set_controls(row)
            sim.step()
            positions.append(joints.position[0])
        errors.append(np.abs(np.subtract(positions, expected)).max())
    assert errors[1] < 0.001
    assert errors[1] < errors[0] / 4


def random_model(rng):
    """A branching tree with every joint kind, stacks, offsets, passive terms and actuators."""
    actuators, names = [], iter(range(100))

    def numbers(count, size=1.0):
        return spaced(rng.uniform(-size, size, count))

    def joint(kind):
        name = f"joint{next(names)}"
        damping, armature, stiffness = rng.uniform((0, 0.01, 0), (0.3, 0.05, 5))
        terms = f'damping="{damping}" armature="{armature}" stiffness="{stiffness}"'
        if kind != "ball":
            terms += f' axis="{numbers(3)}" ref="{numbers(1, 0.3)}" springref="{numbers(1, 0.3)}"'
            for tag in rng.choice(["motor", 'position kp="8" kv="0.3"', 'velocity kv="0.5"'], 2):
                gear = rng.uniform(0.5, 1.5)
                actuators.append(f'<{tag} joint="{name}" gear="{gear}" ctrlrange="-0.4 0.4"/>')
        return f'<joint name="{name}" type="{kind}" pos="{numbers(3, 0.1)}" {terms}/>'

    stacks = ["hinge", "slide hinge", "ball", "", "hinge hinge", "slide ball", "slide"]
    waiting = [stacks[k].split() for k in rng.permutation(len(stacks))]

    def body(joints, children):
        pose = f'pos="{numbers(3, 0.1)}" quat="{numbers(4)}"'
        geom = f'<geom type="box" size="0.1 0.05 0.15" {pose} contype="0"/>'
        return f'<body pos="{numbers(3, 0.3)}" quat="{numbers(4)}">{joints}{geom}{children}</body>'

    def limb(children=""):
        return body("".join(map(joint, waiting.pop())), children)

    trees = body("<freejoint/>", limb(limb() + limb()) + limb()) + limb(limb(limb()))
    text = f'<mujoco><compiler angle="radian"/><worldbody>{trees}</worldbody>'
    text += f"<actuator>{''.join(actuators)}</actuator>"
    model = mujoco.MjModel.from_xml_string(text + "</mujoco>")
    position = model.qpos0.copy()
    mujoco.mj_integratePos(model, position, rng.uniform(-0.3, 0.3, model.nv), 1)
    key = f'qpos="{spaced(position)}" qvel="{numbers(model.nv, 2)}" ctrl="{numbers(model.nu, 0.5)}"'
    return text + f'<keyframe><key name="start" {key}/></keyframe></mujoco>'


def body_errors(path, substeps):
    model, data = reference(path, 1e-4)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    sim = aj.Simulation(aj.load_mjcf(path, dt=0.02, substeps=substeps))
    sim.reset(keyframe="start")
    errors = []
    for ticks in (0, 25):
        sim.step(ticks)
        mujoco.mj_step(model, data, 200 * ticks)
        mujoco.mj_kinematics(model, data)
        turned = rotations(sim.entities().orientation[0]) - rotations(data.xquat[1:])
        errors.append(
            max(np.abs(sim.entities().position[0] - data.xpos[1:]).max(), np.abs(turned).max())
        )
    return errors


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_random_trees_follow_mujoco(seed, tmp_path):
    path = tmp_path / "random.xml"
    path.write_text(random_model(np.random.default_rng(seed)))
    at_start, later = body_errors(path, 8)
    assert at_start < 1e-5 and later < 1e-3


@pytest.mark.slow
def test_the_error_is_of_second_order(tmp_path, float64):
    path = tmp_path / "random.xml"
    path.write_text(random_model(np.random.default_rng(3)))
    (at_start, coarse), (_, fine) = body_errors(path, 4), body_errors(path, 16)
    assert at_start < 1e-12 and fine < coarse / 12


@pytest.mark.parametrize("kind", ["revolute", "prismatic", "ball"])
def test_a_joint_declared_from_its_other_end_moves_alike(kind):
    """The tree then runs against the joint, which only flips the signs of what it reads."""
    scene = GhostScene()
    for side in ("plain", "reversed"):
        scene.add_body(
            f"{side} post", position=(0, 0, 1), orientation=(1, 2, 0, 1), motion="anchored"
        )
        scene.add_body(
            f"{side} arm",
            aj.Box(size=(1, 0.2, 0.3)),
            position=(0.5, 0.1, 1),
            orientation=(3, 1, 2, 0),
        )
        body, other = [f"{side} arm", f"{side} post"][:: 1 if side == "plain" else -1]
        terms = {"anchor": (0, 0, 1), "axis": (1, 2, 1), "damping": 2, "stiffness": 300}
        scene.add_joint(side, kind, body=body, connected_to=other, **terms)
    sim = aj.Simulation(scene)
    arms = trace(sim, 40, lambda s: s.entities(["plain arm", "reversed arm"]).position)[:, 0]
    assert np.ptp(arms, axis=0).max() > 0.1
    assert_allclose(arms[:, 0], arms[:, 1], atol=1e-4)
    plain, flipped = sim.joint("plain"), sim.joint("reversed")
    assert_allclose(plain.position, -flipped.position, atol=1e-4)
    assert_allclose(plain.reaction_force, -flipped.reaction_force, atol=0.05)
