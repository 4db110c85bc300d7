"""The loss weights that the Dynamic Bottleneck's authors tuned for each Atari game (Bai et al. 2021)."""

import re

_LOW_KL = {"Alien", "BankHeist", "BeamRider", "Gopher"}
_LOW_KL_STICKY = _LOW_KL | {"Kangaroo", "KungFuMaster"}
_LOW_KL_PIXEL_NOISE = _LOW_KL_STICKY | {"CrazyClimber", "MsPacman"}
_LOW_KL_BOX_NOISE = _LOW_KL_PIXEL_NOISE | {"Seaquest", "UpNDown"}

_HIGH_NCE_BOX_NOISE = {"Alien", "BankHeist", "Boxing", "Breakout", "Centipede", "Solaris", "WizardOfWor"}
_HIGH_NCE_PIXEL_NOISE = _HIGH_NCE_BOX_NOISE | {"Seaquest"}
_HIGH_NCE_STICKY = _HIGH_NCE_PIXEL_NOISE | {"MsPacman"}
_HIGH_NCE = _HIGH_NCE_STICKY | {"CrazyClimber", "Kangaroo"}

_ORDINARY = {"Asteroids", "ChopperCommand", "Gravitar", "Tennis", "TimePilot", "VideoPinball", "Zaxxon"}
_TUNED = _LOW_KL_BOX_NOISE | _HIGH_NCE | _ORDINARY


def loss_weights(env_id: str, *, sticky: bool, pixel_noise: bool, box_noise: bool) -> dict[str, float]:
    """The KL and NCE weights of a game. With several kinds of noise, box noise decides first, then pixel noise."""
    game = re.sub(r"^.*[:/]|(NoFrameskip|Deterministic)?(-v\d+)?$", "", env_id)
    if box_noise:
        low_kl, high_nce = game in _LOW_KL_BOX_NOISE or game not in _TUNED, game in _HIGH_NCE_BOX_NOISE
    elif pixel_noise:
        low_kl, high_nce = game in _LOW_KL_PIXEL_NOISE, game in _HIGH_NCE_PIXEL_NOISE
    elif sticky:
        low_kl, high_nce = game in _LOW_KL_STICKY, game in _HIGH_NCE_STICKY
    else:
        low_kl, high_nce = game in _LOW_KL, game in _HIGH_NCE
    return {"loss_kl_weight": 0.001 if low_kl else 0.1, "loss_nce_weight": 0.1 if high_nce else 0.01}
