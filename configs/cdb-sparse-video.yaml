# Swing-up that gives a reward only while the pole stands over the centre, under video.
algo: ppo
env: dmc/cartpole-swingup_sparse
img_source: video
color_video: false
total_frames: 1000
image_size: 60
curiosity: cdb
cdb_share: true
lr: 7e-4
int_coeff: 0.3
num_timesteps: 489_472  # with the warm-up, under 500,000
num_envs: 8
stagger: false
foreground: none
encoder: nature
