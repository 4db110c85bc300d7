# TRPO on MuJoCo's HalfCheetah.
algo: trpo
env: HalfCheetah-v5
num_timesteps: 999_424
num_envs: 16
timesteps_per_batch: 4096
max_kl: 0.02
cg_damping: 0.1
gamma: 0.98
lambda: 0.92
vf_stepsize: 1e-3
vf_iters: 5
vf_batch_size: 256
log_std_init: -0.5
