"""A task from an MJCF file: a ball must push a gem, which is a mesh, onto the goal in the middle of the floor.

python -m tfrl.run --env examples/task.py:Push --curiosity none

Env workers import this file, so it should not load TensorFlow.
"""

from typing import Any

import numpy as np

import tfrl


class Push(tfrl.MjcfTask):
    xml = "push.xml"  # beside this file
    control_timestep = 0.02
    time_limit = 8

    def initialize_episode(self, physics: Any) -> None:
        """The gem starts anywhere on a ring around the goal, and the hand further out."""
        for joints, radius in ((["gem_x", "gem_y"], 0.3), (["hand_x", "hand_y"], 0.55)):
            angle = self.random.uniform(0, 2 * np.pi)
            physics.named.data.qpos[joints] = radius * np.array([np.cos(angle), np.sin(angle)])

    def get_observation(self, physics: Any) -> dict[str, np.ndarray]:
        return {"position": physics.position(), "velocity": physics.velocity()}

    def get_reward(self, physics: Any) -> float:
        """Mostly for the gem's nearness to the goal, and a little for the hand's to the gem."""
        hand, gem = physics.named.data.xpos[["hand", "gem"], :2]
        return 0.8 * np.exp(-8 * np.linalg.norm(gem)) + 0.2 * np.exp(-3 * np.linalg.norm(hand - gem))
