# REINFORCE on CartPole: A2C on whole episodes, each judged against the others.
algo: a2c
env: CartPole-v1
num_timesteps: 400_000
returns: monte_carlo
baseline: leave_one_out
num_envs: 8
ent_coeff: 0
lr: 3e-3
lr_schedule: linear
