# The controllable bottleneck exploring cartpole under video, with no task reward. Measure it with `tfrl probe`.
algo: ppo
env: dmc/cartpole-swingup
img_source: video
color_video: false
total_frames: 1000
image_size: 60  # half the work of 84, and the convolutions still reach every pixel
curiosity: cdb
cdb_share: true
ext_coeff: 0
int_coeff: 1
num_timesteps: 102_400
num_envs: 8
stagger: false
foreground: none
encoder: nature
