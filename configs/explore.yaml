# Explores any task of the suite under colour video, with no task reward. Measure it with `tfrl probe`.
config: robust
curiosity: rdb
ext_coeff: 0
int_coeff: 1
curiosity_minibatches: 16
nsteps_per_seg: 16
batch_size: 256
lr: 0.002
vf_coeff: 1
log_std_init: 0.5
num_timesteps: 200_000
