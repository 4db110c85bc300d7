# PPO on CartPole, in short rollouts with both schedules decaying.
algo: ppo
env: CartPole-v1
num_timesteps: 99_840
num_envs: 8
nsteps_per_seg: 32
nepochs: 20
nminibatches: 1
gamma: 0.99
lambda: 0.8
lr: 1e-3
lr_schedule: linear
cliprange_schedule: linear
ent_coeff: 0.01  # without it, the policy can stop exploring before it learns to keep the cart on the track
norm_obs: false  # running statistics would shift under the policy once it balances
