"""Small scenes and short cuts that the renderer's tests share."""

import os
import subprocess
import sys
import textwrap

import numpy as np

from tfrl.render import load_suite, make_renderer

load_suite()

from dm_control import mujoco  # noqa: E402  `load_suite` must import it first.

FLAT_LIGHT = '<headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/>'
# At a distance of 1 this camera sees x and y from −1 to 1.
OVERHEAD_CAMERA = '<camera pos="0 0 1" fovy="90"/>'


def build(world, *, assets="", visual="", more=""):
    return mujoco.Physics.from_xml_string(
        f'<mujoco><statistic extent="2"/><visual>{visual}<quality shadowsize="1024"/></visual>'
        f"<asset>{assets}</asset><worldbody>{world}</worldbody>{more}</mujoco>"
    )


def renderer_for(*physics, choice="fast", size=(48, 48), camera_id=0, scenery="all"):
    return make_renderer(choice, physics, height=size[0], width=size[1], camera_id=camera_id, scenery=scenery)


def draw(physics, **options):
    """Returns a new renderer's picture, as signed integers."""
    renderer = renderer_for(physics, **options)
    picture = renderer.render([0])[0]
    renderer.close()
    return picture.astype(int)


def words(numbers):
    return " ".join(str(number) for number in np.ravel(numbers))


def start_python(code, cwd=None, **environment):
    """Starts a script in a fresh process, which inherits no choice of GL back end."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("MUJOCO_GL", "PYOPENGL_PLATFORM")}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=cwd, env=inherited | environment, stdout=pipe, stderr=pipe, text=True)


def finish(process):
    """Returns a script's output, having checked that it succeeded without a word on stderr."""
    output, errors = process.communicate(timeout=240)
    words = [line for line in errors.splitlines() if "compiling its kernels" not in line]  # which a slow machine says
    assert (process.returncode, words) == (0, []), errors
    return output
