"""Measures how the CPU time of a frame grows with the triangles of a scene, for the ray caster and for GL.

python benchmarks/render_triangles.py

The scene is a heap of rings on a reflecting floor, under one light that casts shadows.
"""

import argparse
import time
from typing import Any

import numpy as np

from tfrl.render import load_suite, make_renderer

_SIZE = 84
_RINGS = 25
_FRAMES = 5


def torus(rings: int = 24, sides: int = 12) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns vertices, faces and texcoords. The seams have vertices of their own, as textured meshes do."""
    u, v = np.meshgrid(np.linspace(0, 1, rings + 1), np.linspace(0, 1, sides + 1), indexing="ij")
    around, across = 2 * np.pi * (u % 1), 2 * np.pi * (v % 1)
    radius = 0.35 + 0.13 * np.cos(across)
    vertices = np.stack([1.2 * radius * np.cos(around), radius * np.sin(around), 0.13 * np.sin(across)], axis=-1)
    grid = np.arange(u.size).reshape(u.shape)
    faces = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, :-1], grid[1:, 1:], grid[:-1, 1:]], -1)
    return vertices.reshape(-1, 3), faces.reshape(-1, 3), np.stack([u, v], axis=-1).reshape(-1, 2)


def heap(sides: int, shadow_size: int) -> Any:
    """Returns a Physics whose rings have 8 · sides² triangles each."""
    load_suite()
    from dm_control import mujoco

    vertices, faces, _ = torus(4 * sides, sides)
    random = np.random.default_rng(0)
    poses = [(random.uniform(-0.3, 0.3, 3), random.uniform(0, 90, 3)) for _ in range(_RINGS)]
    rings = "".join(f'<geom mesh="ring" pos="{_words(place)}" euler="{_words(turn)}"/>' for place, turn in poses)
    return mujoco.Physics.from_xml_string(
        f'<mujoco><visual><quality shadowsize="{shadow_size}"/></visual>'
        '<default><geom type="mesh" contype="0" conaffinity="0"/></default>'
        f'<asset><mesh name="ring" vertex="{_words(0.4 * vertices)}" face="{_words(faces)}"/>'
        '<material name="floor" reflectance=".4"/></asset>'
        '<worldbody><camera pos="0 -1.6 .65" euler="62 0 0"/><light pos=".6 -.4 1.5" dir="-.3 .2 -1"/>'
        f'<geom type="plane" size="2 2 .2" pos="0 0 -.45" material="floor"/>{rings}</worldbody></mujoco>'
    )


def _words(numbers: np.ndarray) -> str:
    return " ".join(map(str, numbers.ravel()))


def measure(physics: Any) -> tuple[float, float, float]:
    """Returns GL's and the ray caster's milliseconds per frame, and the mean error between their pictures."""
    renderer = make_renderer("fast", [physics], height=_SIZE, width=_SIZE, camera_id=0, scenery="all")
    frames = []
    for _ in range(_FRAMES + 1):
        physics.data.cam_xpos[0, 0] += 0.01  # so that no tile is reused
        start = time.process_time()
        reference = physics.render(_SIZE, _SIZE, 0)
        middle = time.process_time()
        picture = renderer.render([0])[0]
        end = time.process_time()
        frames.append((1000 * (middle - start), 1000 * (end - middle), np.abs(picture.astype(int) - reference).mean()))
    gl, fast, error = np.mean(frames[1:], axis=0)  # The first frame compiles kernels and shaders.
    return gl, fast, error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shadow_size", type=int, default=2048, help="of GL's shadow map; the control suite's")
    shadow_size = parser.parse_args().shadow_size
    print("| Triangles | GL, ms | Ray caster, ms | Ratio | Error |\n|---|---|---|---|---|")
    for sides in (5, 16, 50):
        physics = heap(sides, shadow_size)
        gl, fast, error = measure(physics)
        print(f"| {_RINGS * physics.model.nmeshface:,} | {gl:.1f} | {fast:.1f} | {gl / fast:.0f} | {error:.2f} |")
        physics.free()


if __name__ == "__main__":
    main()
