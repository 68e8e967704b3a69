"""The search for the joints' modes ends at the solution, however many caps and limits act."""

import numpy as np

import argusjax as aj
from tests.support import GhostScene

JOINTS, WORLDS, STEP = 7, 512, 1 / 2400


def test_every_joint_of_a_random_chain_obeys_its_motor_friction_and_limits():
    scene, names = GhostScene(dt=STEP, substeps=1), [f"link {k}" for k in range(JOINTS)]
    for k, name in enumerate(names):
        scene.add_body(name, aj.Box((0.3, 0.03, 0.03)), position=(0.3 * k + 0.15, 0, 0))
        hinge = {"anchor": (0.3 * k, 0, 0), "axis": (0, 1, 0)}
        scene.add_joint(name, "revolute", body=name, connected_to=(None, *names)[k], **hinge)
    sim, random, shape = (
        aj.Simulation(scene, worlds=WORLDS),
        np.random.default_rng(0),
        (WORLDS, JOINTS),
    )
    chain, start = sim.joints(names), random.normal(size=shape) * random.random((WORLDS, 1))
    caps = 10 ** random.uniform(-0.5, 1.5, shape) * np.arange(JOINTS, 0, -1) ** 2
    friction, speeds = caps * random.uniform(0, 1.2, shape), random.normal(size=shape) * 0.1
    stopped = random.random(shape) < 0.3
    sim.entities(names).set_mass(10 ** random.uniform(-1, 1, shape))
    chain.set_position(start)
    chain.set_limits((np.where(stopped, np.asarray(chain.position), -100), 100))
    chain.set_passive(friction=friction)
    chain.set_motor(speeds, max_force=caps, damping=1e9, hold=True)
    sim.step()

    speed, motor = np.asarray(chain.velocity), np.asarray(chain.motor_force)
    # All of the reaction about the axis that is not the motor's is friction, or the limit's push.
    rest = np.asarray(chain.reaction_torque)[..., 1] - motor
    slack = 0.005 * np.abs(chain.reaction_torque).max(axis=(1, 2))[:, None]
    behind, moves = np.abs(speeds - speed) > 1e-4, np.abs(speed) > 1e-4
    assert np.allclose(motor[behind], (np.sign(speeds - speed) * caps)[behind], rtol=1e-3)
    assert (np.abs(rest + np.sign(speed) * friction) < slack)[moves].all()
    assert (rest > -friction - slack).all() and (rest < friction + slack)[~stopped].all()
    assert (speed[stopped] > -1e-4).all() and 0.2 < moves.mean() < 0.8
