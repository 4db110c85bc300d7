# DDPG on Pendulum.
algo: ddpg
env: Pendulum-v1
num_timesteps: 20_000
gamma: 0.98
hidden_sizes: [128, 128]
batch_size: 128
