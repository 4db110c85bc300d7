# Explores under colour video, and follows the task's reward, for tasks that seldom give it.
config: explore
env: dmc/cartpole-swingup_sparse
frame_skip: 4
frame_stack: 3
gamma: 0.97
ext_coeff: 1
int_coeff: 0.15
aux_losses: [inverse]
weight_decay: 0.1
log_std_init: 0
ent_coeff: 0.001
num_timesteps: 1_200_000
