"""Imports dm_control without GL, and chooses a GL back end only when a picture first needs one.

dm_control settles on a back end while it is imported, and fails there if the library is missing. It is therefore
imported with rendering disabled, and handed a context factory that makes the choice at its first call.
"""

import contextlib
import functools
import importlib
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from tfrl.core.errors import InputError

_CONTEXT_CLASSES = {
    "egl": ("dm_control._render.pyopengl.egl_renderer", "EGLContext"),
    "osmesa": ("dm_control._render.pyopengl.osmesa_renderer", "OSMesaContext"),
    "glfw": ("dm_control._render.glfw_renderer", "GLFWContext"),
}
_HEADLESS_BACKENDS = ("egl", "osmesa")
_WORDS_FOR_GLFW = ("on", "enable", "enabled", "true", "1", "glx")
_WORDS_FOR_OFF = ("off", "disable", "disabled", "false", "0")
_TRIAL = "from dm_control.mujoco import Physics; Physics.from_xml_string('<mujoco/>').render(1, 1)"
_TRIAL_SECONDS = 120

ContextFactory = Callable[[int, int], Any]


@functools.cache
def load_suite() -> ModuleType:
    """Returns `dm_control.suite`, whose tasks then step without any GL library and can still render with one."""
    if _requested_backend() in _CONTEXT_CLASSES:
        # MuJoCo's own viewer and renderer should follow the user's choice too. If it is broken, `gl_unavailable` tells.
        with contextlib.suppress(Exception):
            importlib.import_module("mujoco.rendering.classic.gl_context")
    already_chosen = "dm_control._render" in sys.modules
    with _environment("MUJOCO_GL", "disable"):
        suite = importlib.import_module("dm_control.suite")
    if not already_chosen:
        vars(sys.modules["dm_control._render"])["Renderer"] = create_context
    logging.getLogger("absl").addFilter(lambda record: not is_deprecation(record.getMessage()))
    _spare_escape_a_context(suite.quadruped.Escape)
    return suite


def gl_unavailable() -> str | None:
    """Returns the reason why this process cannot render with GL, or None if it can."""
    found = _find_backend()
    return found if isinstance(found, str) else None


def create_context(max_width: int, max_height: int) -> Any:
    """Returns a new dm_control GL context."""
    found = _find_backend()
    if isinstance(found, str):
        raise InputError(f"GL is not available: {found}")
    return found(max_width, max_height)


@functools.cache
def _find_backend() -> ContextFactory | str:
    """Returns the factory of the first back end that can draw, or the reason why none can."""
    load_suite()
    requested = _requested_backend()
    if requested in _WORDS_FOR_OFF:
        return f"MUJOCO_GL={requested} turns it off; unset that variable"
    if requested and requested not in _CONTEXT_CLASSES:
        return f"MUJOCO_GL={requested} is no back end; unset it, or use one of {', '.join(_CONTEXT_CLASSES)}"
    for name in [requested] if requested else _HEADLESS_BACKENDS:
        if _can_draw(name):
            return _context_factory(name)
    if requested:
        return f"MUJOCO_GL={requested} did not start; install its library, or unset that variable"
    return "neither EGL nor OSMesa started; install one (Debian and Ubuntu: apt install libegl1 libgl1)"


def _can_draw(name: str) -> bool:
    """Tries a back end in another process, since one that fails here would spoil the next.

    PyOpenGL binds to one platform when it is imported, and MuJoCo prefers EGL as soon as that library is loaded.
    """
    environment = os.environ | {"MUJOCO_GL": name, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    try:
        trial = subprocess.run(
            [sys.executable, "-c", _TRIAL],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return False
    logging.getLogger("tfrl").debug("Trial of GL back end %s: status %d, %r", name, trial.returncode, trial.stderr)
    return trial.returncode == 0


def _context_factory(name: str) -> ContextFactory:
    module_name, class_name = _CONTEXT_CLASSES[name]
    with _environment("PYOPENGL_PLATFORM", os.environ.get("PYOPENGL_PLATFORM", "")):
        context_class = getattr(importlib.import_module(module_name), class_name)
    if name != "osmesa":
        return context_class
    # By default OSMesa works on a thread of its own, which is gone by the time that contexts are freed at exit.
    executor = importlib.import_module("dm_control._render.executor").PassthroughRenderExecutor
    return functools.partial(context_class, render_executor_class=executor)


def _requested_backend() -> str:
    requested = os.environ.get("MUJOCO_GL", "").strip().lower()
    return "glfw" if requested in _WORDS_FOR_GLFW else requested


@contextlib.contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    """Sets an environment variable for a while, so that neither the user's code nor child processes inherit it."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before


def is_deprecation(message: str) -> bool:
    """Whether a warning is one of MuJoCo's complaints about a task's own model file, on which no user can act."""
    return "is deprecated and will be removed" in message


class _ExistingContextsOnly:
    """A Physics whose `contexts` is None until something has rendered, where the real one would start GL."""

    def __init__(self, physics: Any) -> None:
        self._physics = physics
        self.contexts = physics._contexts

    def __getattr__(self, name: str) -> Any:
        return getattr(self._physics, name)


def _spare_escape_a_context(task_class: Any) -> None:
    """Lets quadruped-escape reset without GL: it asks whether a context exists in a way that creates one."""
    initialize_episode = task_class.initialize_episode

    @functools.wraps(initialize_episode)
    def initialize_without_gl(task: Any, physics: Any) -> None:
        initialize_episode(task, _ExistingContextsOnly(physics))

    task_class.initialize_episode = initialize_without_gl
