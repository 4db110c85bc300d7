"""Imports and GL back ends, each in a process of its own."""

import ctypes.util

import pytest

from tests.render.scenes import finish, start_python

# PyOpenGL and GLFW find their libraries through ctypes.
HIDE_LIBRARIES = """
import ctypes, re
load = ctypes.CDLL.__init__
def refuse(self, name, *args, **kwargs):
    if name and re.search({pattern!r}, str(name).rpartition("/")[2]):
        raise OSError(name + ": cannot open shared object file")
    load(self, name, *args, **kwargs)
ctypes.CDLL.__init__ = refuse
"""
DRAW_WITH_GL = """
import os
from tfrl.render import *
environment = dict(os.environ)
env = load_suite().load("cheetah", "run")
env.reset()
renderer = make_renderer("gl", [env.physics], height=32, width=32, camera_id=0, scenery="all")
picture = renderer.render([0])[0]
assert picture.std() > 10 and (picture == env.physics.render(32, 32, 0)).all()
assert os.environ.get("MUJOCO_GL") == environment.get("MUJOCO_GL")
print(type(env.physics.contexts.gl).__name__)
"""
needs_osmesa = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs the OSMesa library")
needs_egl = pytest.mark.skipif(not ctypes.util.find_library("EGL"), reason="needs the EGL library")


@pytest.fixture
def without(tmp_path):
    """Returns the environment in which Python, and the processes it starts, find no library that matches a pattern."""

    def environment(pattern):
        (tmp_path / "sitecustomize.py").write_text(HIDE_LIBRARIES.format(pattern=pattern))
        return {"PYTHONPATH": str(tmp_path)}

    return environment


@pytest.mark.slow
def test_stepping_and_ray_casting_need_no_gl_library(without):
    script = """
import re, sys
from tfrl.core.errors import InputError
from tfrl.render import *
suite, options = load_suite(), dict(height=32, width=32, camera_id=0, scenery="all")
cheetah, escape = suite.load("cheetah", "run"), suite.load("quadruped", "escape")
for env in (cheetah, escape):
    env.reset()
    env.step(env.action_spec().minimum)
    assert make_renderer("auto", [env.physics], **options).render([0]).std() > 10
assert not re.search("libE?GL|OSMesa", open("/proc/self/maps").read())
assert not {"tensorflow", "mpi4py", "OpenGL"} & set(sys.modules)
escape.physics.model.cam_projection[0] = 1
for choice, env in (("gl", cheetah), ("auto", escape)):
    try:
        make_renderer(choice, [env.physics], **options)
    except InputError as error:
        print(error)
"""
    asked, needed = finish(start_python(script, **without("GL|OSMesa|glfw"))).splitlines()
    assert asked.startswith("--renderer gl needs GL, but neither EGL nor OSMesa started; install")
    assert needed.startswith("only GL can draw this task's orthographic camera, but neither")


@pytest.mark.parametrize(
    "setting, reason", [("off", "turns it off"), ("vulkan", "is no back end"), ("egl", "did not start")]
)
def test_an_unusable_mujoco_gl_is_named_and_does_not_stop_stepping(without, setting, reason):
    script = "from tfrl.render import *\nload_suite().load('pendulum', 'swingup').reset()\nprint(gl_unavailable())"
    output = finish(start_python(script, **without("EGL"), MUJOCO_GL=setting))
    assert output.startswith(f"MUJOCO_GL={setting} {reason}")


@needs_osmesa
@pytest.mark.slow
def test_osmesa_stands_in_for_an_egl_without_drivers():
    assert finish(start_python(DRAW_WITH_GL, __EGL_VENDOR_LIBRARY_FILENAMES="/none.json")) == "OSMesaContext\n"


@pytest.mark.slow
@needs_osmesa
def test_osmesa_stands_in_for_a_missing_egl(without):
    assert finish(start_python(DRAW_WITH_GL, **without("EGL"))) == "OSMesaContext\n"


@pytest.mark.slow
@pytest.mark.parametrize("is_tensorflow_first", [True, False])
@pytest.mark.parametrize(
    "setting, context",
    [pytest.param("egl", "EGLContext", marks=needs_egl), pytest.param("osmesa", "OSMesaContext", marks=needs_osmesa)],
)
def test_the_users_back_end_works_beside_tensorflow_and_exits_cleanly(gl, setting, context, is_tensorflow_first):
    tensorflow = "import tensorflow as tf\nassert tf.function(tf.square, jit_compile=True)(3.0) == 9\n"
    script = tensorflow + DRAW_WITH_GL if is_tensorflow_first else DRAW_WITH_GL + tensorflow + DRAW_WITH_GL
    process = start_python(script, MUJOCO_GL=setting)
    output, errors = process.communicate(timeout=240)
    assert (process.returncode, set(output.split())) == (0, {context}), errors
    assert "Traceback" not in errors and "Exception" not in errors
