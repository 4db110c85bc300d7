# As explore, but with the task's reward, for tasks that seldom pay it.
config: explore
env: dmc/cartpole-swingup_sparse
frame_skip: 4
frame_stack: 3
gamma: 0.97
ext_coeff: 1
int_coeff: 0.15
aux_losses: [sparsity, foresight]
log_std_init: 0
ent_coeff: 0.001
nsteps_per_seg: 32  # a rare reward is a noisy signal, so batches are as large as robust's
batch_size: 512
lr: 0.001
curiosity_lr: 0.0015
num_timesteps: 1_600_000
