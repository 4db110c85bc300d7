# The controllable bottleneck exploring cartpole under video, with no task reward. Measure it with `tfrl probe`.
config: default
color_video: false
total_frames: 1000
image_size: 60  # half the work of 84, and the convolutions still reach every pixel
curiosity: cdb
cdb_share: true
ext_coeff: 0
int_coeff: 1
num_timesteps: 102_400
num_envs: 8
nsteps_per_seg: 128
stagger: false
foreground: none
encoder: nature
lr: 5e-4
aux_losses: []
weight_decay: 0
hidden_sizes: [256, 128]
warmup_steps: 10_000
nepochs: 4
center_bonus: false
db_hidden_size: 128
