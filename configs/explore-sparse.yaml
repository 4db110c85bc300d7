# As explore, but with the task's reward, for tasks that seldom pay it.
config: explore
env: dmc/cartpole-swingup_sparse
frame_skip: 4
frame_stack: 4  # two frames this close together tell speeds too roughly to balance by
gamma: 0.97
lambda: 0.9
ext_coeff: 1
int_coeff: 0.3
log_std_init: 0
ent_coeff: 0.005
curiosity_minibatches: 8
num_timesteps: 800_000
