"""A task that the foreground must not spoil: a hand has to reach a target whose colour is new in each episode."""

from typing import Any

import numpy as np

import tfrl


class Reach(tfrl.MjcfTask):
    xml = """
    <mujoco>
      <option timestep="0.01"/>
      <worldbody>
        <light pos="0 -1 2" dir="0 1 -2" directional="true"/>
        <camera pos="0 0 1.7"/>
        <geom name="target" type="sphere" pos="0 0 -.1" size=".08" contype="0" conaffinity="0"/>
        <body name="hand" pos="0 0 .1">
          <joint name="x" type="slide" axis="1 0 0" range="-.55 .55" damping="5"/>
          <joint name="y" type="slide" axis="0 1 0" range="-.55 .55" damping="5"/>
          <geom type="box" size=".06 .06 .02" rgba=".9 .6 .2 1" mass=".3"/>
        </body>
      </worldbody>
      <actuator>
        <motor joint="x" gear="4" ctrlrange="-1 1"/>
        <motor joint="y" gear="4" ctrlrange="-1 1"/>
      </actuator>
    </mujoco>"""
    time_limit = 8

    def initialize_episode(self, physics: Any) -> None:
        physics.data.qpos[:] = self.random.uniform(-0.5, 0.5, 2)
        physics.named.model.geom_pos["target", :2] = self.random.uniform(-0.5, 0.5, 2)
        physics.named.model.geom_rgba["target", :3] = self.random.uniform(0, 1, 3)

    def get_reward(self, physics: Any) -> float:
        offset = physics.named.data.xpos["hand", :2] - physics.named.model.geom_pos["target", :2]
        return np.exp(-4 * np.linalg.norm(offset))
