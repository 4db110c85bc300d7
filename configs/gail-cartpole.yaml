# GAIL on CartPole, without the task's reward. Add --expert_dataset FILE.
algo: gail
env: CartPole-v1
num_timesteps: 204_800
vf_stepsize: 1e-3
vf_iters: 5
g_step: 1
d_step: 2
