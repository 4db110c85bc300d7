"""`tfrl explain`: draw what a trained agent attends to."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from tfrl.cli.trained import agent_parser, load
from tfrl.config.catalog import SETTINGS
from tfrl.config.reading.flags import whole_number
from tfrl.config.settings.environment import SCENES, EnvSettings
from tfrl.core.errors import InputError
from tfrl.world import connect

DESCRIPTION = """Play an episode on held-out backgrounds, and draw where the policy, the critic and the bonus look,
above the curves of value and bonus. Environment settings, such as --img_source noise, replace the run's."""
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf")
MEASURED_STEPS, SHOWN_STEPS = 32, 8  # for a picture


def main(arguments: Sequence[str]) -> int:
    parser = agent_parser("explain", DESCRIPTION)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("attention.png"),
        metavar="FILE",
        help="a picture (.png, .jpg, .pdf) or a film (.mp4, .webm, .avi, .gif) [attention.png]",
    )
    parser.add_argument(
        "--scene", choices=SCENES, metavar="NAME", help=f"instead of the run's own: {', '.join(SCENES)}"
    )
    parser.add_argument("--image", default="", metavar="KEY", help="which camera or depth of several [the first]")
    parser.add_argument("--steps", type=whole_number(1), default=250, help="the most steps to play [250]")
    parser.add_argument("--seed", default=0, help="of the episode [0]")
    parser.add_argument("--fps", type=whole_number(1), default=10, help="agent steps per second of film [10]")
    parser.add_argument("--json", action="store_true", help="print JSON, with the curves")
    parser.add_settings([EnvSettings])
    flags = parser.read(arguments)
    from tfrl.envs.media import ANIMATION_SUFFIXES, write_animation, write_picture

    suffixes, seed = (*PICTURE_SUFFIXES, *ANIMATION_SUFFIXES), SETTINGS["seed"].parse(flags.seed)
    if flags.output.suffix.lower() not in suffixes:
        raise InputError(f"--output {flags.output} must end in one of {', '.join(suffixes)}")
    if flags.scene:
        _fit_flags_to_scene(flags)
    if connect().rank != 0:
        return 0
    model, layers = load(flags, makes_env=True)
    from tfrl.envs.scenes import scene_settings
    from tfrl.inference.drawing import describe_shares, draw_film, draw_picture
    from tfrl.inference.evaluation import Evaluator
    from tfrl.inference.explanation import explain_episode

    settings = Evaluator.from_layers(model, layers, seed).settings
    settings = scene_settings(settings, flags.scene) if flags.scene else settings
    is_film = flags.output.suffix.lower() in ANIMATION_SUFFIXES
    count = flags.steps if is_film else MEASURED_STEPS
    explanation = explain_episode(model, settings, seed, flags.steps, count, flags.image)
    if is_film:
        write_animation(flags.output, draw_film(explanation), flags.fps)
    else:
        write_picture(flags.output, draw_picture(explanation, SHOWN_STEPS))
    if flags.json:
        print(json.dumps(explanation.shares | {name: curve.tolist() for name, curve in explanation.curves.items()}))
    else:
        shares = describe_shares(explanation) or ["this environment has no masks, so no share on the body is measured"]
        print(f"wrote {flags.output}", *shares, sep="\n")
    return 0


def _fit_flags_to_scene(flags: argparse.Namespace) -> None:
    from tfrl.envs.scenes import DECIDED_BY_SCENES

    if ignored := [name for name in DECIDED_BY_SCENES if name in flags]:
        raise InputError(f"the scene decides {', '.join(ignored)}; give either that or --scene")
    if {"resource_files", "eval_resource_files"} & vars(flags).keys():
        flags.img_source = "video"  # or a run that showed no clips would refuse them
