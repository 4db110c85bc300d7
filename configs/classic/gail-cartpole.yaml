# GAIL on CartPole, without the task's reward. Add --expert_dataset FILE.
# The policy's step size decays and the discriminator's does not, which damps their chase of each other.
algo: gail
gail_learner: ppo
env: CartPole-v1
num_timesteps: 204_800
nepochs: 5
lr: 1e-3
lr_schedule: linear
norm_obs: false
g_step: 1
d_step: 2
