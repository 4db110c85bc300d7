# DDPG with hindsight replay on the Fetch arm's sparse reaching task. It needs the extra `robotics`.
algo: ddpg
env: FetchReach-v4
num_timesteps: 20_000
gamma: 0.95
hidden_sizes: [64, 64]
batch_size: 128
