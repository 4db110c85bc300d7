# The work of Stable-Baselines3's DQN with its MlpPolicy and an update after every step, for `make bench`.
algo: dqn
env: CartPole-v1
nsteps_per_seg: 1
replay_ratio: 1
batch_size: 64
learning_starts: 100
n_step: 1
double_q: false
dueling: false
norm_obs: false
epsilon_start: 0.05
lr: 1e-4
target_period: 10_000
lr_schedule: constant
center_values: false
epsilon_hold: 1
