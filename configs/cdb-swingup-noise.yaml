# The same under noise, some of which has the cart's colour. With the default floor, the agent hides the cart to watch it.
config: cdb-swingup-video
img_source: noise
cdb_floor: 1
