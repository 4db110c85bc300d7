# ACKTR on Pendulum, with a short horizon.
algo: acktr
env: Pendulum-v1
num_timesteps: 500_000
num_envs: 10
gamma: 0.95
lambda: 0.9
