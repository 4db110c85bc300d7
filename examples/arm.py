"""A small arm with three servos and a camera on its wrist must touch a ball.

python -m tfrl.run --config manipulation --env examples/arm.py:Reach --cameras front wrist --num_timesteps 20000
"""

from typing import Any

import numpy as np

import tfrl


class Reach(tfrl.MjcfTask):
    xml = "arm.xml"  # beside this file
    time_limit = 2

    def initialize_episode(self, physics: Any) -> None:
        angle, radius, height = self.random.uniform([-0.7, 0.17, 0.04], [0.7, 0.27, 0.16])
        physics.named.data.mocap_pos["target"] = radius * np.cos(angle), radius * np.sin(angle), height

    def get_observation(self, physics: Any) -> dict[str, np.ndarray]:
        return {"joints": physics.get_state(), "target": physics.data.mocap_pos}

    def get_reward(self, physics: Any) -> float:
        return 1 - np.tanh(8 * self.distance(physics))

    def get_info(self, physics: Any) -> dict[str, Any]:
        return {"success": self.distance(physics) < 0.04, "distance": self.distance(physics)}

    def distance(self, physics: Any) -> float:
        return float(np.linalg.norm(physics.named.data.site_xpos["tip"] - physics.data.mocap_pos[0]))
