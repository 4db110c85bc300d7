"""What replaces the sky and floor: a colour, noise, pictures or video."""

from tfrl.envs.backgrounds.sources import Background, make_background

__all__ = ["Background", "make_background"]
