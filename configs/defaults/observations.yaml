# Defaults by the kind of observation. A run is pixels or state, and images are uint8 pictures anywhere in it.
state: {feature_size: 128}
images: {hidden_sizes: [512], activation: relu, shared_torso: true}
pixels: {obs: pixels, frame_skip: 4, stagger: true, nsteps_per_seg: 128, nepochs: 4, lr: 2.5e-4, ent_coeff: 0.001}
