# The work of sbx's SAC with its MlpPolicy and an update after every step, for `make bench`.
algo: sac
env: Pendulum-v1
hidden_sizes: [256, 256]
batch_size: 256
nsteps_per_seg: 1
replay_ratio: 1
learning_starts: 100
n_step: 1
norm_obs: false
steps_per_iteration: 250
