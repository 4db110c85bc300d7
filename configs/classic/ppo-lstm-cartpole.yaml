# PPO with an LSTM, on a CartPole whose two velocities are hidden. With --lstm_size 0 it fails.
algo: ppo
env: CartPole-v1
obs_indices: [0, 2]
num_timesteps: 204_800
num_envs: 8
nsteps_per_seg: 64
hidden_sizes: [32]
lstm_size: 32
nepochs: 8
nminibatches: 2
gamma: 0.98
lambda: 0.9
lr: 2e-3
lr_schedule: linear
