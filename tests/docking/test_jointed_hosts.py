"""A tool docks on the end of an arm, whatever drives the arm and whatever the masses."""

import numpy as np
import pytest

import argusjax as aj
from tests.docking.rigs import BOX
from tests.support import GhostScene, mechanics

WORLDS, JOINTS = 64, ["upper", "lower", "host"]
DRIVES = {
    "stiff springs": {"max_force": 1e3, "stiffness": 1e4, "damping": 200},
    "soft springs": {"max_force": 1e3, "hold": False},
    "holding": {"max_force": 1e3},
    "weak": {"max_force": 2},
    "limp": {"max_force": 0},
}


def arm_and_tool():
    scene = GhostScene(gravity=(0, 0, 0))
    scene.add_body("base", BOX, mass=10, position=(-0.9, 0, 0))
    scene.add_joint("bolt", "fixed", body="base")
    for k, (body, above) in enumerate(zip(JOINTS, ["base", *JOINTS], strict=False)):
        scene.add_body(body, BOX, mass=3, position=(0.3 * (k - 2), 0, 0))
        hinge = {"anchor": (0.3 * k - 0.75, 0, 0), "axis": (0, k % 2, 1 - k % 2)}
        scene.add_joint(body, "revolute", body=body, connected_to=above, **hinge)
    scene.add_body("tool", BOX, mass=2)
    scene.add_socket("hole", body="host", polarity="female", position=(0.1, 0, 0))
    pull = {"attraction_range": 2, "attraction_force": 60}
    scene.add_socket("pin", body="tool", polarity="male", position=(-0.1, 0, 0), **pull)
    scene.add_socket_pair("mount", "pin", "hole")
    sim, random = aj.Simulation(scene, worlds=WORLDS), np.random.default_rng(0)
    tool = sim.entity("tool")
    tool.set_position(random.uniform(-0.4, 0.4, (WORLDS, 3)) + (0.2, 0, 0))
    tool.set_orientation(random.normal(size=(WORLDS, 4)) * 0.2 + (1, 0, 0, 0))
    tool.set_mass(10 ** random.uniform(-1, 1, WORLDS))
    sim.entities(JOINTS).set_mass(np.outer(10 ** random.uniform(-1, 1, WORLDS), np.ones(3)))
    return sim


@pytest.mark.parametrize("drive", DRIVES)
@pytest.mark.parametrize("floats", [False, True], ids=["bolted", "floating"])
def test_a_tool_docks_on_an_arm_within_two_seconds(drive, floats):
    sim = arm_and_tool()
    sim.joint("bolt").detach(where=floats)
    sim.joints(JOINTS).set_motor(0.0, mode="position", **DRIVES[drive])
    sim.step(10)
    scales = [np.linalg.norm(each[:, -1], axis=-1).max() for each in mechanics(sim)[1:]]
    sim.step(110)
    assert sim.socket_pair("mount").connected.mean() >= 0.95 and not sim.diverged.any()
    if floats and DRIVES[drive]["max_force"] > 10:  # A limp arm whips about, at a cost in accuracy.
        for total, scale in zip(mechanics(sim)[1:], scales, strict=True):
            assert np.abs(total.sum(axis=1)).max() < 0.01 * scale
