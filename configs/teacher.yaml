# PPO on the states of a control-suite task. It trains the teacher of `robust-privileged`.
algo: ppo
env: dmc/cartpole-swingup
obs: state
num_envs: 64
nsteps_per_seg: 32
stagger: true
batch_size: 256
nepochs: 6
lr: 0.001
lr_schedule: linear
lambda: 0.9
hidden_sizes: [128, 128]
