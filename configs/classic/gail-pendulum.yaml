# GAIL on Pendulum, without the task's reward. Add --expert_dataset FILE.
# The policy's step size decays and the discriminator's does not, which damps their chase of each other.
algo: gail
gail_learner: ppo
env: Pendulum-v1
num_timesteps: 320_000
num_envs: 16
nsteps_per_seg: 200
nepochs: 5
gamma: 0.95
lr: 1e-3
lr_schedule: linear
ent_coeff: 0.02
norm_obs: false
g_step: 1
d_step: 8
