# A2C on CartPole.
algo: a2c
env: CartPole-v1
num_timesteps: 300_000
ent_coeff: 0
lr_schedule: linear
