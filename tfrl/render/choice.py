"""Chooses between the ray caster and GL."""

import logging
from collections.abc import Sequence
from typing import Any

from tfrl.core.errors import InputError, suggest
from tfrl.render.backend import gl_unavailable
from tfrl.render.interface import Renderer

CHOICES = ("auto", "fast", "gl")
SCENERIES = ("all", "floor", "none")


def make_renderer(
    choice: str,
    physics: Sequence[Any],
    *,
    height: int,
    width: int,
    camera_id: int | str,
    scenery: str,
    simplify: bool = False,
    matt_boxes: bool = True,
) -> Renderer:
    """Returns a renderer for simulations of one task.

    Args:
        choice: "fast" for the ray caster, "gl" for MuJoCo's OpenGL renderer, or "auto" for the ray caster wherever it
            can draw the scene.
        physics: one simulation per environment: dm_control's Physics, or anything with `.model.ptr` and `.data.ptr`.
            They may share a model, which is only read.
        height: of a picture, in pixels.
        width: of a picture, in pixels.
        camera_id: index or name of one of the model's cameras, or -1 for MuJoCo's free camera.
        scenery: what stays of the stock scenery: "all", only the "floor", or "none". Backgrounds replace the rest.
        simplify: whether the ray caster leaves out the detail of meshes that is finer than a pixel.
        matt_boxes: whether it may draw a box without its reflection, where otherwise GL would have to.
    """
    # Imported here because `load_suite` must be the first to import MuJoCo, and because state tasks need no numba.
    from tfrl.render.limits import undrawable
    from tfrl.render.scene import find_camera

    _check_option("renderer", choice, CHOICES)
    _check_option("scenery", scenery, SCENERIES)
    if height < 1 or width < 1:
        raise InputError(f"a picture needs at least one pixel, not {height}×{width}; raise image_size")
    if len(physics) == 0:
        raise InputError("a renderer needs at least one environment")
    model, models = physics[0].model.ptr, [each.model.ptr for each in physics]
    if len({(each.ngeom, each.nsite, each.ntex, each.ncam, each.nmeshface, each.nhfielddata) for each in models}) > 1:
        raise InputError("a renderer draws one task, but these environments have different models")
    camera = find_camera(model, camera_id)
    obstacle = undrawable(model, camera, matt_boxes)

    if choice != "gl" and obstacle is None:
        from tfrl.render.fast import FastRenderer

        return FastRenderer(physics, height, width, camera, scenery, simplify)
    if choice == "fast":
        raise InputError(f"the fast renderer cannot draw this task's {obstacle}; use --renderer auto or gl")
    if reason := gl_unavailable():
        need = "--renderer gl needs GL" if choice == "gl" else f"only GL can draw this task's {obstacle}"
        raise InputError(f"{need}, but {reason}")
    if choice == "auto":
        logging.getLogger("tfrl").warning(
            "The fast renderer cannot draw this task's %s; using GL, which is much slower.", obstacle
        )
    from tfrl.render.gl import GLRenderer

    return GLRenderer(physics, height, width, camera, scenery)


def _check_option(setting: str, value: str, options: Sequence[str]) -> None:
    if value not in options:
        raise InputError(f"{setting} must be one of {', '.join(options)}, not {value!r}{suggest(str(value), options)}")
