# TRPO on CartPole. The batch is timesteps_per_batch on each rank.
algo: trpo
env: CartPole-v1
num_timesteps: 98_304
vf_stepsize: 1e-3
vf_iters: 10
cg_damping: 0.01
lambda: 0.98
