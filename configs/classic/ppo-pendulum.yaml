# PPO on Pendulum.
algo: ppo
env: Pendulum-v1
num_timesteps: 98_304
nminibatches: 16
gamma: 0.95
lr: 2e-3
lr_schedule: linear
norm_obs: false  # running statistics would shift under the policy once it balances
