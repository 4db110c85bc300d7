<mujoco model="push">
  <option timestep="0.005"/>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".4 .6 .8" rgb2="0 0 0" width="64" height="64"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".1 .2 .3" rgb2=".2 .3 .4" width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="4 4"/>
    <!-- MuJoCo takes the convex hull of these vertices. A file works too: <mesh file="gem.stl"/> -->
    <mesh name="gem" vertex="
       .12 0 0    .06 .104 0   -.06 .104 0   -.12 0 0   -.06 -.104 0   .06 -.104 0
       .07 0 .1  -.035 .06 .1  -.035 -.06 .1"/>
  </asset>
  <worldbody>
    <light pos="0 -1 2" dir="0 1 -2" directional="true"/>
    <camera name="above" pos="0 -1 1.3" xyaxes="1 0 0 0 1.3 1"/>
    <geom name="floor" type="plane" size="1 1 .1" material="tiles" contype="0" conaffinity="0"/>
    <site name="goal" type="cylinder" size=".12 .005" rgba=".2 .9 .3 1"/>
    <body name="hand" pos="0 0 .06">
      <joint name="hand_x" type="slide" axis="1 0 0" range="-.6 .6" damping="5"/>
      <joint name="hand_y" type="slide" axis="0 1 0" range="-.6 .6" damping="5"/>
      <geom type="sphere" size=".06" rgba=".9 .6 .2 1" mass=".3"/>
    </body>
    <body name="gem">
      <joint name="gem_x" type="slide" axis="1 0 0" range="-.4 .4" damping="3"/>
      <joint name="gem_y" type="slide" axis="0 1 0" range="-.4 .4" damping="3"/>
      <geom type="mesh" mesh="gem" rgba=".8 .2 .5 1" mass=".2"/>
    </body>
  </worldbody>
  <actuator>
    <motor joint="hand_x" gear="4" ctrlrange="-1 1"/>
    <motor joint="hand_y" gear="4" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
