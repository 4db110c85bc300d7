"""`tfrl preview`: draw what the agent would see."""

from collections.abc import Sequence
from pathlib import Path

from tfrl.config.catalog import SECTIONS
from tfrl.config.reading.flags import Parser, layers_from
from tfrl.config.resolve import merge, resolve_env
from tfrl.world import connect

DESCRIPTION = "Draw what the agent would see in training and in evaluation. It takes the settings of `tfrl run`."


def main(arguments: Sequence[str]) -> int:
    parser = Parser("tfrl preview", DESCRIPTION, usage="tfrl preview [-o FILE] [--beside_gl] [--setting X ...]")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("preview.png"), help=".png, .gif, .mp4, ... [preview.png]"
    )
    parser.add_argument("--steps", type=int, default=40, help="random steps to take [40]")
    parser.add_argument("--beside_gl", action="store_true", help="add GL's picture of the same states")
    parser.add_settings(SECTIONS)
    flags = parser.read(arguments)
    layers = layers_from(flags)
    if connect().rank != 0:
        return 0
    from tfrl.envs import env_tags
    from tfrl.envs.backgrounds.library import require_pool_fits
    from tfrl.envs.preview import write_preview

    values = merge(layers)
    settings = resolve_env(layers, env_tags(values))
    if any("total_frames" in layer.values for layer in layers if layer.kind == "explicit"):
        require_pool_fits(settings)
    rows = write_preview(
        settings, flags.output, seed=values.get("seed", 0), steps=flags.steps, beside_gl=flags.beside_gl
    )
    print(*rows, f"wrote {flags.output}", sep="\n")
    return 0
