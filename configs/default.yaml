# The main job: PPO with the learned foreground and the robust Dynamic Bottleneck, from pixels under video.
# These are also the defaults of PPO on any control-suite task from pixels.
algo: ppo
env: dmc/cartpole-swingup
num_timesteps: 512_000

# What the agent sees
img_source: video
total_frames: 8000
image_size: 84
grayscale: false
frame_skip: 8
frame_stack: 3
foreground: auto
warmup_steps: 2048
whiten: true

# The networks
encoder: keypoints
conv_channels: [16, 32, 32]
feature_size: 128
layernorm: true
hidden_sizes: [128]
aux_losses: [inverse, sparsity]  # without any that the policy cannot take, as with an LSTM or your own torso

# The bonus
curiosity: rdb
rdb_features: policy
db_hidden_size: 64
db_latent_size: 64
int_coeff: 0.1
center_bonus: true

# The batch. Unless they are given, there is at least an environment for each rank, and 2,048 steps in all.
num_envs: 64
nsteps_per_seg: 32
gamma: 0.95  # for 8 frames; it follows frame_skip unless it is given
lambda: 0.8

# The update
nepochs: 2
nminibatches: 8
lr: 0.002
lr_schedule: linear
weight_decay: 0.2
cliprange: 0.2
vf_coeff: 4
ent_coeff: 0.001
