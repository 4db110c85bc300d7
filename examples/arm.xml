<mujoco model="small arm">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint damping="0.3" armature="0.02"/>
    <geom rgba=".9 .55 .15 1" contype="0" conaffinity="0" density="400"/>
    <position kp="12" inheritrange="1"/>
  </default>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".4 .6 .8" rgb2="0 0 0" width="64" height="64"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".1 .2 .3" rgb2=".2 .3 .4" width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="6 6"/>
  </asset>
  <worldbody>
    <light pos="0.3 -0.5 1.2" dir="-0.1 0.5 -1.2" directional="true"/>
    <camera name="front" pos="0.62 0 0.48" xyaxes="0 1 0 -0.65 0 0.76"/>
    <geom name="floor" type="plane" size="1 1 .1" material="tiles" rgba=".5 .5 .5 1"/>
    <body name="target" mocap="true" pos=".22 0 .06">
      <geom type="sphere" size=".025" rgba=".1 .9 .3 1"/>
    </body>
    <geom name="foot" type="cylinder" size=".05 .02" pos="0 0 .02" rgba=".85 .85 .85 1"/>
    <body name="turret" pos="0 0 .07">
      <joint name="pan" axis="0 0 1" range="-1 1"/>
      <geom type="cylinder" size=".03 .03"/>
      <body name="upper_arm" pos="0 0 .03">
        <joint name="shoulder" axis="0 1 0" range="-0.2 1.4"/>
        <geom type="capsule" size=".018" fromto="0 0 0 0 0 .17"/>
        <body name="forearm" pos="0 0 .17">
          <joint name="elbow" axis="0 1 0" range="-0.4 1.2"/>
          <geom type="capsule" size=".014" fromto="0 0 0 .17 0 0"/>
          <site name="tip" pos=".18 0 0" size=".016" rgba=".9 .1 .1 1"/>
          <camera name="wrist" pos=".09 0 .045" xyaxes="0 -1 0 0.45 0 0.89" fovy="90"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="pan" joint="pan"/>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
  </actuator>
</mujoco>
