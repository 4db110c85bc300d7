# PPO on Pendulum.
algo: ppo
env: Pendulum-v1
num_timesteps: 98_304
nminibatches: 16
gamma: 0.9
lr: 1e-3
