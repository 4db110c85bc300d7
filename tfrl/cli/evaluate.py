"""`tfrl evaluate`: play episodes with a trained agent."""

import argparse
import json
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrl.cli.trained import add_playing_flags, agent_parser, load_evaluator
from tfrl.config.reading.flags import whole_number
from tfrl.config.settings.environment import ALL_SCENES, ROBOT_SCENES, SCENES
from tfrl.core.data import Episode, average
from tfrl.core.errors import InputError, suggest
from tfrl.world import connect

DESCRIPTION = """Play episodes on held-out backgrounds and print the return, or a table of the returns in published test
scenes. Environment settings, such as --renderer gl or --img_source noise, replace the run's."""
MOST_FRAMES = 5000


def main(arguments: Sequence[str]) -> int:
    parser = agent_parser("evaluate", DESCRIPTION)
    parser.add_argument(
        "--scenes",
        nargs="+",
        default=[],
        metavar="SCENE",
        help=f"play in each of: {', '.join(SCENES)}; all of those; {', '.join(ROBOT_SCENES)}",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with every episode")
    parser.add_argument(
        "--video",
        type=Path,
        metavar="FILE",
        help="film the first episode: .mp4, .webm, .avi or .gif; with --scenes, a.mp4 gives a-clean.mp4 and so on",
    )
    parser.add_argument(
        "--video_size", type=whole_number(1), default=320, help="pixels on the film's longer side [320]"
    )
    parser.add_argument("--fps", type=whole_number(1), default=25, help="agent steps per second of film [25]")
    add_playing_flags(parser)
    flags = parser.read(arguments)
    from tfrl.envs.media import ANIMATION_SUFFIXES, write_animation

    if flags.video and flags.video.suffix.lower() not in ANIMATION_SUFFIXES:
        raise InputError(f"--video {flags.video} must end in one of {', '.join(ANIMATION_SUFFIXES)}")
    if "eval_scenes" in flags:
        raise InputError("eval_scenes is for training; here, name scenes with --scenes")
    scenes = _take_scenes(flags) if flags.scenes else []

    evaluator, world = load_evaluator(flags), connect()
    from tfrl.inference.scenes import in_scenes

    evaluators = in_scenes(evaluator, scenes) or {"": evaluator}
    episodes = {scene: each.evaluate(flags.episodes, world) for scene, each in evaluators.items()}
    if world.rank != 0:
        return 0
    steps = evaluator.model.progress.timesteps
    if flags.json:
        facts = {scene: _facts(its) for scene, its in episodes.items()}
        print(json.dumps({"timesteps": steps} | ({"scenes": facts} if scenes else facts[""])))
    elif scenes:
        print(f"{_table(episodes)}\n{flags.episodes} episodes in each scene, after {steps:,} steps of training")
    else:
        print(f"{_sentence(episodes[''])}, after {steps:,} steps of training")
    if flags.video:
        for scene, each in evaluators.items():
            path = flags.video.with_stem(f"{flags.video.stem}-{scene}") if scene else flags.video
            write_animation(path, each.film(flags.video_size, MOST_FRAMES), flags.fps)
    return 0


def _take_scenes(flags: argparse.Namespace) -> list[str]:
    """Checks the scenes, and changes the flags so that clips can be named even for a run that showed none."""
    from tfrl.envs.scenes import DECIDED_BY_SCENES

    scenes: list[str] = []
    for name in filter(None, ",".join(flags.scenes).split(",")):
        if name not in (*ALL_SCENES, "all"):
            raise InputError(f"--scenes takes {', '.join(ALL_SCENES)} or all, not {name!r}{suggest(name, ALL_SCENES)}")
        scenes += SCENES if name == "all" else [name]
    for name in DECIDED_BY_SCENES if set(scenes) & set(SCENES) else ():
        if name in flags:
            raise InputError(f"{name} would be ignored, since each scene sets it; leave it out, or --scenes")
    if "resource_files" in flags or "eval_resource_files" in flags:
        flags.img_source = "video"
    return list(dict.fromkeys(scenes))


def _facts(episodes: Sequence[Episode]) -> dict[str, Any]:
    returns = [each.total_reward for each in episodes]
    return average([each.metrics for each in episodes]) | {
        "episode_return": statistics.fmean(returns),
        "sd": statistics.pstdev(returns),
        "returns": returns,
        "lengths": [each.length for each in episodes],
        "backgrounds": episodes[0].backgrounds or None,
    }


def _sentence(episodes: Sequence[Episode]) -> str:
    facts = _facts(episodes)
    extras = "".join(f", {name} {value:.2f}" for name, value in average([each.metrics for each in episodes]).items())
    score = f"return {facts['episode_return']:.1f} ± {facts['sd']:.1f} (mean ± sd of {len(episodes)} episodes){extras}"
    return f"{score}, on {facts['backgrounds']}" if facts["backgrounds"] else score


def _table(episodes: Mapping[str, Sequence[Episode]]) -> str:
    has_success = "success" in next(iter(episodes.values()))[0].metrics
    rows = [f"{'scene':<20}{'return':>8}{'sd':>8}{'  success' * has_success}  background"]
    for scene, its in episodes.items():
        facts = _facts(its)
        success = f"{facts.get('success', 0):9.2f}" * has_success
        rows.append(f"{scene:<20}{facts['episode_return']:8.1f}{facts['sd']:8.1f}{success}  {facts['backgrounds']}")
    return "\n".join(rows)
