# Explores any task of the suite under colour video, with no task reward. Measure it with `tfrl probe`.
config: robust
curiosity: rdb
ext_coeff: 0
int_coeff: 1
curiosity_minibatches: 16
vf_coeff: 1
num_timesteps: 300_000
