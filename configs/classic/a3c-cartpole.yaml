# A3C on CartPole, for any number of ranks up to 12.
algo: a3c
env: CartPole-v1
num_timesteps: 307_200
num_envs: 12
lr: 1e-3
lr_schedule: linear
