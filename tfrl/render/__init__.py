"""Pictures of dm_control tasks: a CPU ray caster that needs no GL, and MuJoCo's GL renderer behind one interface."""

from tfrl.render.backend import gl_unavailable, load_suite
from tfrl.render.choice import make_renderer
from tfrl.render.interface import Renderer

__all__ = ["Renderer", "gl_unavailable", "load_suite", "make_renderer"]
