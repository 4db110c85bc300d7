"""Two tasks for the SO-101 arm. `run.py` copies this file beside the models that it writes for them."""

from typing import Any

import numpy as np

import tfrl

HOME = np.array([0.0, -0.3, 0.3, 1.3, 0.0, 0.7])  # the gripper is open, and points down
SPEED = 1.5  # radians a second, at the largest action
JOINTS = slice(0, 6)


class SO101(tfrl.MjcfTask):
    """An action moves the servos' aims away from where the joints are, so that no noise makes the arm jerk."""

    def initialize_episode(self, physics: Any) -> None:
        physics.data.qpos[JOINTS] = HOME + self.random.uniform(-0.05, 0.05, 6)

    def before_step(self, action: np.ndarray, physics: Any) -> None:
        low, high = physics.model.actuator_ctrlrange.T
        shares = 2 * (action - low) / (high - low) - 1
        physics.set_control(np.clip(physics.data.qpos[JOINTS] + SPEED * self.control_timestep * shares, low, high))

    def tip(self, physics: Any) -> np.ndarray:
        return physics.data.site("tip").xpos


class Reach(SO101):
    xml = "reach.xml"
    time_limit = 2.4

    def initialize_episode(self, physics: Any) -> None:
        super().initialize_episode(physics)
        physics.data.mocap_pos[0] = self.random.uniform([0.15, -0.12, 0.04], [0.28, 0.12, 0.16])

    def distance(self, physics: Any) -> float:
        return float(np.linalg.norm(self.tip(physics) - physics.data.mocap_pos[0]))

    def get_reward(self, physics: Any) -> float:
        return 1 - np.tanh(10 * self.distance(physics))

    def get_info(self, physics: Any) -> dict[str, Any]:
        return {"success": self.distance(physics) < 0.03, "distance": self.distance(physics)}


class Lift(SO101):
    xml = "lift.xml"
    time_limit = 4
    HEIGHT = 0.06  # of the cube's centre, for a success

    def initialize_episode(self, physics: Any) -> None:
        super().initialize_episode(physics)
        physics.data.joint("cube").qpos[:2] = self.random.uniform([0.18, -0.06], [0.24, 0.06])

    def get_reward(self, physics: Any) -> float:
        cube = physics.data.body("cube").xpos
        nearness = 1 - np.tanh(15 * np.linalg.norm(self.tip(physics) - cube))
        return nearness * (0.4 + 0.6 * np.clip((cube[2] - 0.013) / self.HEIGHT, 0, 1))

    def get_info(self, physics: Any) -> dict[str, Any]:
        return {"success": physics.data.body("cube").xpos[2] > self.HEIGHT}
