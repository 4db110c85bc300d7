# TRPO on Pendulum.
algo: trpo
env: Pendulum-v1
num_timesteps: 98_304
timesteps_per_batch: 2048
max_kl: 0.03
gamma: 0.9
lambda: 0.9
vf_stepsize: 1e-3
vf_iters: 10
