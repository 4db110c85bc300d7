# PPO on the states of a control-suite task. It trains the teacher of `robust-privileged`.
algo: ppo
env: dmc/cartpole-swingup
obs: state
num_envs: 128
nsteps_per_seg: 16
stagger: true
batch_size: 256
nepochs: 3
lr: 0.002
lr_schedule: linear
lambda: 0.8
hidden_sizes: [128, 128]
