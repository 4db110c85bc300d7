"""What the commands that read a trained agent have in common."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tfrl.config.catalog import SETTINGS, SettingsSource
from tfrl.config.consent import Consent
from tfrl.config.environment import EnvSettings
from tfrl.config.flags import Parser, layers_from, whole_number
from tfrl.world import connect

if TYPE_CHECKING:
    from tfrl.inference.evaluation import Evaluator
    from tfrl.model.model import Model


def agent_parser(command: str, description: str) -> Parser:
    parser = Parser(f"tfrl {command}", description, usage=f"tfrl {command} RUN [options]")
    parser.add_argument("run", metavar="RUN", type=Path, help="a run directory, a checkpoint or a saved agent")
    parser.add_argument("--best", action="store_true", help="a run's best checkpoint instead of its latest")
    parser.add_argument("--threads", default=argparse.SUPPRESS, metavar="X", help=SETTINGS["threads"].help)
    return parser


def add_playing_flags(parser: Parser) -> None:
    parser.add_argument("--episodes", type=whole_number(1), default=10, help="how many [10]")
    parser.add_argument("--seed", default=0, help="of the episodes [0]")
    parser.add_argument("--stochastic", action="store_true", help="sample actions instead of taking the most likely")
    parser.add_settings([EnvSettings])


def load(flags: argparse.Namespace, *, makes_env: bool = False) -> tuple["Model", list[SettingsSource]]:
    """The model, and its settings followed by the flags' changes to its environment."""
    from tfrl.config.released import saved_layer
    from tfrl.config.resolve import merge
    from tfrl.job.job import env_layers
    from tfrl.rundir.checkpoints import read_agent

    changes = layers_from(flags)
    snapshot = read_agent(flags.run, best=flags.best)
    saved = saved_layer(snapshot, flags.run)
    layers, _ = env_layers([saved], merge(changes).get("env"))
    if makes_env:
        Consent.take_from(dict(vars(flags))).check_imports([*layers, *changes])
    from tfrl.model.loading import load_model  # only now TensorFlow, which takes seconds

    threads = SettingsSource({"threads": changes[-1].values.get("threads")})
    return load_model(snapshot, [saved, threads], connect()), [*layers, *changes]


def load_evaluator(flags: argparse.Namespace) -> "Evaluator":
    model, layers = load(flags, makes_env=True)
    from tfrl.inference.evaluation import Evaluator

    return Evaluator.from_layers(model, layers, SETTINGS["seed"].parse(flags.seed), deterministic=not flags.stochastic)
