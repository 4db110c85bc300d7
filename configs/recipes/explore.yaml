# Explores any task of the suite under colour video, with no task reward. Measure it with `tfrl probe`.
config: robust
curiosity: rdb
ext_coeff: 0
int_coeff: 1
nepochs: 2
vf_coeff: 1
log_std_init: 0.5
num_timesteps: 100_000
