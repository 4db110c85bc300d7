# DQN on Pong, with the long returns and priorities that suit few steps (van Hasselt et al. 2019).
algo: dqn
env: PongNoFrameskip-v4
num_timesteps: 120_000
buffer_size: 100_000
learning_starts: 2000
optimizer: adam
lr: 2.5e-4
n_step: 10
prioritized: true
target_period: 250
conv_channels: [16, 32, 32]
feature_size: 256
hidden_sizes: [256]
norm_obs: true
warmup_steps: 1000
epsilon_fraction: 0.1
epsilon_end: 0.02
