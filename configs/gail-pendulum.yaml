# GAIL on Pendulum, without the task's reward. Add --expert_dataset FILE.
# The entropy bonus and a slow discriminator keep the policy exploring until it can swing up.
algo: gail
env: Pendulum-v1
num_timesteps: 399_360
num_envs: 16
timesteps_per_batch: 2048
gamma: 0.97
lambda: 0.95
entcoeff: 0.02
vf_stepsize: 1e-3
vf_iters: 5
g_step: 1
d_step: 2
