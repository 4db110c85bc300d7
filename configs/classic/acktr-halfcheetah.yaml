# ACKTR on MuJoCo's HalfCheetah.
algo: acktr
env: HalfCheetah-v5
num_timesteps: 1_000_000
num_envs: 10
max_kl: 0.01
gamma: 0.98
lambda: 0.92
log_std_init: -0.5
