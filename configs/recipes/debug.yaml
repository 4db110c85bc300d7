# A run that ends in seconds, with tiny networks. Stack it on any other: --config db-reference debug
num_timesteps: 256
num_envs: 8
nsteps_per_seg: 16
timesteps_per_batch: 128
nepochs: 1
nminibatches: 2
warmup_steps: 64
foreground: none
total_frames: 64
conv_channels: [4, 8, 8]
feature_size: 16
hidden_sizes: [16]
db_hidden_size: 16
db_latent_size: 8
nsegs_per_env: 1
steps_per_iteration: 128
learning_starts: 64
buffer_size: 1000
