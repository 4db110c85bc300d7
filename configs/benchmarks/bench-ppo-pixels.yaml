# The work of Stable-Baselines3's CnnPolicy, for `make bench`: the Nature CNN on 84×84×12, with the stock sky and floor.
algo: ppo
curiosity: none
env: dmc/cartpole-swingup
img_source: none
frame_skip: 4
frame_stack: 4
num_envs: 8
nsteps_per_seg: 64
batch_size: 128
nepochs: 3
foreground: none
encoder: nature
conv_channels: [32, 64, 64]
feature_size: 512
hidden_sizes: []
layernorm: false
norm_obs: false
whiten: false
warmup_steps: 0
aux_losses: []
weight_decay: 0
lr: 5e-4
gamma: 0.95
