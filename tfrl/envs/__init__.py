"""Environments: the DeepMind Control suite with distractors, Atari and any Gymnasium task. No TensorFlow, no MPI."""

from tfrl.envs.batch import EnvBatch
from tfrl.envs.factory import make_batch
from tfrl.envs.media import encode_gif, write_animation
from tfrl.envs.spaces import pack_observation
from tfrl.envs.standalone import make_env, make_vec_env
from tfrl.envs.tags import env_tags

__all__ = [
    "EnvBatch",
    "encode_gif",
    "env_tags",
    "make_batch",
    "make_env",
    "make_vec_env",
    "pack_observation",
    "write_animation",
]
