"""`tfrl evaluate`: play episodes with a trained agent."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path

from tfrl.cli.trained import add_playing_flags, agent_parser, load_evaluator
from tfrl.config.flags import whole_number
from tfrl.core.data import average
from tfrl.core.errors import InputError
from tfrl.world import connect

DESCRIPTION = """Play episodes on held-out backgrounds and print the return. Environment settings, such as --renderer gl
or --img_source noise, replace the run's."""
MOST_FRAMES = 5000


def main(arguments: Sequence[str]) -> int:
    parser = agent_parser("evaluate", DESCRIPTION)
    parser.add_argument("--json", action="store_true", help="print JSON, with every episode")
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first episode: .mp4, .webm, .avi or .gif")
    parser.add_argument(
        "--video_size", type=whole_number(1), default=320, help="pixels on the film's longer side [320]"
    )
    parser.add_argument("--fps", type=whole_number(1), default=25, help="agent steps per second of film [25]")
    add_playing_flags(parser)
    flags = parser.read(arguments)
    from tfrl.envs.media import ANIMATION_SUFFIXES, write_animation

    if flags.video and flags.video.suffix.lower() not in ANIMATION_SUFFIXES:
        raise InputError(f"--video {flags.video} must end in one of {', '.join(ANIMATION_SUFFIXES)}")

    evaluator, world = load_evaluator(flags), connect()
    episodes = evaluator.evaluate(flags.episodes, world)
    if world.rank != 0:
        return 0
    returns, lengths = [each.total_reward for each in episodes], [each.length for each in episodes]
    mean, sd, steps = statistics.fmean(returns), statistics.pstdev(returns), evaluator.model.progress.timesteps
    reported = average([each.metrics for each in episodes])
    if flags.json:
        facts = {"timesteps": steps, "episode_return": mean, "sd": sd, "returns": returns, "lengths": lengths}
        print(json.dumps(reported | facts))
    else:
        extras = "".join(f", {name} {value:.2f}" for name, value in reported.items())
        spread = f"{mean:.1f} ± {sd:.1f} (mean ± sd of {len(episodes)} episodes)"
        print(f"return {spread}{extras}, after {steps:,} steps of training")
    if flags.video:
        write_animation(flags.video, evaluator.film(flags.video_size, MOST_FRAMES), flags.fps)
    return 0
