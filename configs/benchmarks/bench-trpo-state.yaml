# The work of sb3-contrib's TRPO with its MlpPolicy, for `make bench`.
algo: trpo
env: CartPole-v1
num_envs: 8
timesteps_per_batch: 1024
cg_iters: 15
cg_damping: 0.1
vf_iters: 10
vf_batch_size: 128
vf_stepsize: 1e-3
lambda: 0.98
