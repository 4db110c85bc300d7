# The controllable bottleneck exploring cartpole under noise, some of which has the cart's colour.
config: cdb-swingup-video
img_source: noise
cdb_floor: 1  # with less, the agent hides the cart to watch the noise
