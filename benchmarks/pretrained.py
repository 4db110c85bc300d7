"""Makes the agent that a clone ships, and its picture in the manual, from a run of the default job.

python benchmarks/pretrained.py RUN
"""

import argparse
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import tfrl
from tfrl.config.settings.environment import EnvSettings
from tfrl.envs import make_batch, write_animation
from tfrl.rundir.archive import write_archive

ROOT = Path(__file__).parent.parent
AGENT, PICTURE = ROOT / "pretrained/cartpole-swingup.npz", ROOT / "docs/images/foreground.gif"
EPISODES, STEPS = 3, 50


def without_optimisers(state: Any) -> Any:
    """Their slots are two thirds of the file, and as zeros take no room."""
    if not isinstance(state, dict):
        return state
    if state.keys() == {"steps", "mean", "square"}:
        return {name: 0 * value for name, value in state.items()}
    return {name: without_optimisers(value) for name, value in state.items()}


def compress(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def film(agent: tfrl.Agent) -> list[np.ndarray]:
    """The first evaluation episodes side by side, each above what the agent keeps of it."""
    model = agent._model
    envs = make_batch(model.config[EnvSettings], range(EPISODES), seed=0, evaluation=True)
    observations, pictures = envs.reset(), []
    for _ in range(STEPS):
        frames = observations[..., -3:]
        pictures.append(np.hstack(list(np.concatenate([frames, model.shown(frames)], axis=1))))
        observations = envs.step(agent.predict(observations, deterministic=True)[0]).observation
    return pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    agent = tfrl.load(parser.parse_args().run, eval_resource_files=[], eval_scenes=[], eval_freq=0)
    AGENT.parent.mkdir(exist_ok=True)
    write_archive(AGENT, without_optimisers(agent._model.snapshot()))
    compress(AGENT)
    write_animation(PICTURE, film(agent), fps=12.5)
    print(f"{AGENT} has {AGENT.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
