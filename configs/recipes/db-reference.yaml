# The Dynamic Bottleneck's reference values, with its full-size networks and no task reward.
# Its targets are not standardised, so the bottleneck can collapse; the run warns if it does.
# On Atari the two weights tuned for each game replace loss_kl_weight and loss_nce_weight.
algo: ppo
curiosity: db
env: dmc/cartpole-swingup
num_timesteps: 1e8
save_freq: 1e7

image_size: 84
frame_skip: 4
frame_stack: 4
total_frames: 100
color_video: false

envs_per_process: 128
nsteps_per_seg: 128
nsegs_per_env: 1
nlumps: 1
stagger: false

foreground: none
encoder: nature
conv_channels: [32, 64, 64]
feature_size: 512
hidden_sizes: [512, 512]
layernorm: false
whiten: false
warmup_steps: 10000

aux_losses: []
weight_decay: 0
center_bonus: false
gamma: 0.99
lambda: 0.95
norm_adv: true
norm_rew: true
use_news: false
ext_coeff: 0
int_coeff: 1

lr: 1e-4
lr_schedule: constant
cliprange: 0.1
ent_coeff: 0.001
vf_coeff: 0.5
nepochs: 3
nminibatches: 8
max_grad_norm: null

curiosity_epochs: null  # as nepochs
loss_kl_weight: 0.1
loss_l2_weight: 0.1
loss_nce_weight: 0.01
momentum_tau: 0.001
standardize_targets: false
aug: false
db_hidden_size: 256
db_latent_size: 128
