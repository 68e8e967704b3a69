"""Run a Go1 policy that was trained here in MuJoCo, with the file's collisions and its 2 ms step.

python examples/ppo.py go1 --policy go1.npz
python examples/go1_in_mujoco.py go1.npz
"""

import argparse
from collections.abc import Callable
from typing import Any

import jax
import mujoco
import numpy as np
from ppo import Agent

from argusjax import envs

TASK, DT, STEPS = envs.Go1(), 0.02, 500
FASTEST = np.array([1.0, 0.5, 1.0])


def episode(model: Any, policy: Callable[[Any], Any], random: np.random.Generator) -> list[float]:
    """Return the mean errors of the velocity and of the rate of turn, and whether it fell."""
    data, action, errors = mujoco.MjData(model), np.zeros(12), []
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.qpos[7:] += random.uniform(-0.1, 0.1, 12)
    commands = random.uniform(-FASTEST, FASTEST, (2, 3))

    def local(vector: Any) -> Any:
        result = np.zeros(3)
        mujoco.mju_rotVecQuat(result, vector, data.qpos[3:7] * (1, -1, -1, -1))
        return result

    for step in range(STEPS):
        command, phase = commands[2 * step // STEPS], 2 * np.pi * TASK.cadence * DT * step
        trunk = local(data.qvel[:3]), data.qvel[3:6], local(np.array([0, 0, -1.0]))
        joints = data.qpos[7:] - TASK.stance, data.qvel[6:], action
        seen = np.hstack([*trunk, *joints, command, np.sin(phase), np.cos(phase)])
        action = np.clip(np.asarray(policy(seen)), -1, 1)
        data.ctrl = TASK.stance + TASK.swing * action
        mujoco.mj_step(model, data, round(DT / model.opt.timestep))
        miss = command - (*local(data.qvel[:3])[:2], data.qvel[5])
        errors.append((np.linalg.norm(miss[:2]), abs(miss[2])))
        if fell := local(np.array([0, 0, -1.0]))[2] > -0.6 or data.qpos[2] < 0.15:
            break
    return [*np.mean(errors, axis=0), fell]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", help="the file that ppo.py --policy wrote")
    parser.add_argument("--episodes", type=int, default=64)
    options = parser.parse_args()
    policy, model = jax.jit(Agent.load(options.policy).act), TASK.spec().compile()
    random = np.random.default_rng(0)
    results = [episode(model, policy, random) for _ in range(options.episodes)]
    print("error {:.3f}  turn_error {:.3f}  fell {:.3f}".format(*np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
