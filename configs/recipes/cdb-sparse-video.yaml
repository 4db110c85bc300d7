# The controllable bottleneck under video, on a swing-up that is rewarded only while the pole stands over the centre.
config: cdb-swingup-video
env: dmc/cartpole-swingup_sparse
lr: 7e-4
ext_coeff: 1
int_coeff: 0.3
num_timesteps: 489_472  # with the warm-up, under 500,000
