"""Domain randomisation (Tobin et al. 2017; Peng et al. 2018): each episode redraws parts of a model."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tfrl.core.randomness import stream
from tfrl.envs.dmc.recoloring import has_own_color
from tfrl.envs.dmc.simulation import mujoco

DYNAMICS_FACTOR = 1.25  # the most by which a mass, a gain, a friction or a damping is multiplied or divided
LIGHT_FACTOR, TINT_FACTOR, REPEAT_FACTOR = 1.6, 1.4, 2.0
LIGHT_TILT = 0.3  # the sd of each entry of a light's change of direction
_COLOR_ROLE = 1  # of mjtTextureRole
_FIELDS = {
    "lights": ("light_pos", "light_dir", "light_diffuse", "light_specular"),
    "textures": ("mat_rgba", "geom_rgba", "mat_texid", "mat_texrepeat", "mat_specular", "mat_shininess"),
    "dynamics": (
        *("body_mass", "body_inertia", "geom_friction", "dof_damping", "dof_frictionloss", "dof_armature"),
        *("actuator_gainprm", "actuator_biasprm"),
    ),
}


class Randomizer:
    """Reads the stock values of one model, and writes departures from them into it or its copies."""

    def __init__(self, model: Any, kinds: Collection[str]) -> None:
        self._kinds = [kind for kind in _FIELDS if kind in kinds]
        self._stock = {name: getattr(model, name).copy() for kind in self._kinds for name in _FIELDS[kind]}
        self._headlight = model.vis.headlight.diffuse.copy(), model.vis.headlight.ambient.copy()

    def apply(self, model: Any, seed: int) -> None:
        """Before a task starts the episode of this seed, so that what the task itself sets stands."""
        for name, values in self._stock.items():
            getattr(model, name)[:] = values
        for kind in self._kinds:
            draw = {"lights": self._draw_lights, "textures": _draw_textures, "dynamics": _draw_dynamics}[kind]
            draw(model, stream(seed, f"random {kind}"))

    def _draw_lights(self, model: Any, random: np.random.Generator) -> None:
        """A light swings around the middle of the scene, so that it still shines there."""
        count = model.nlight
        tilts = random.normal(0, LIGHT_TILT, (count, 3))
        directions = model.light_dir + tilts
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        reach = np.linalg.norm(model.light_pos - model.stat.center, axis=1, keepdims=True)
        model.light_pos += (model.light_bodyid[:, None] == 0) * reach * (model.light_dir - directions)
        model.light_dir[:] = directions
        colors = _factors(random, LIGHT_FACTOR, (count + 2, 1)) * _factors(random, 1.1, (count + 2, 3))
        model.light_diffuse *= colors[:count]
        model.light_specular *= colors[:count]
        model.vis.headlight.diffuse[:], model.vis.headlight.ambient[:] = self._headlight * colors[count:]


def _draw_textures(model: Any, random: np.random.Generator) -> None:
    """Tints every surface, rescales each texture, and lets materials swap textures of one kind."""
    model.mat_rgba[:, :3] = np.minimum(model.mat_rgba[:, :3] * _factors(random, TINT_FACTOR, (model.nmat, 3)), 1)
    has_color = has_own_color(model)
    tinted = np.minimum(model.geom_rgba[:, :3] * _factors(random, TINT_FACTOR, (model.ngeom, 3)), 1)
    model.geom_rgba[has_color, :3] = tinted[has_color]
    model.mat_texrepeat *= _factors(random, REPEAT_FACTOR, (model.nmat, 1))
    model.mat_specular[:], model.mat_shininess[:] = random.random((2, model.nmat))
    textures = model.mat_texid[:, _COLOR_ROLE]
    kinds = np.append(model.tex_type, -1)[textures]  # the index −1, which means "none", finds the appended entry
    for kind in np.unique(kinds):
        textures[kinds == kind] = random.permutation(textures[kinds == kind])


def _draw_dynamics(model: Any, random: np.random.Generator) -> None:
    """A servo's gain and bias change together, so that it still aims where it is told."""
    masses, gains = (_factors(random, DYNAMICS_FACTOR, (count, 1)) for count in (model.nbody, model.nu))
    model.body_mass *= masses[:, 0]
    model.body_inertia *= masses
    model.actuator_gainprm[:, :3] *= gains
    model.actuator_biasprm[:, :3] *= gains
    for values in (model.geom_friction, model.dof_damping, model.dof_frictionloss, model.dof_armature):
        values *= _factors(random, DYNAMICS_FACTOR, values.shape)
    # What follows from the masses has to be worked out again, but the scene's extent may be the author's own.
    extent, center, size = model.stat.extent, model.stat.center.copy(), model.stat.meansize
    mujoco.mj_setConst(model, mujoco.MjData(model))
    model.stat.extent, model.stat.center[:], model.stat.meansize = extent, center, size


def _factors(random: np.random.Generator, most: float, shape: tuple[int, ...]) -> np.ndarray:
    """Between 1/most and most, evenly on a log scale."""
    return most ** random.uniform(-1, 1, shape)
