# SAC on the states of a control-suite task. It trains the teacher of `robust-privileged`.
algo: sac
env: dmc/cartpole-swingup
obs: state
num_envs: 32
replay_ratio: 0.1
batch_size: 192
n_step: 3
learning_starts: 4000
lr: 0.002
lr_schedule: linear
num_timesteps: 200_000
