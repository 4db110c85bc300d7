# TRPO on Pendulum.
algo: trpo
env: Pendulum-v1
num_timesteps: 98_304
gamma: 0.9
lambda: 0.95
vf_stepsize: 1e-3
vf_iters: 15
