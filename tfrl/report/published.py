"""Other people's scores, to set beside the runs'."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfrl.config.values import convert
from tfrl.core.errors import InputError, suggest
from tfrl.report.columns import read_blocks

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("scores").glob("*.csv"))}
MOST_METHODS = 12
_UNITS = {"k": 1e3, "K": 1e3, "M": 1e6}


class Published(NamedTuple):
    method: str
    env: str
    frames: float  # NaN for a final score whose budget is not known
    score: float


def amount(text: str) -> float:
    """A number of steps or frames, such as 500k, 1M or 1e6. NaN if it is none, or not above 0."""
    digits, unit = (text[:-1], _UNITS[text[-1]]) if text[-1:] in _UNITS else (text, 1)
    if re.fullmatch(r"[1-9]\d{0,2}(?P<mark>[,.' \u00a0\u202f])\d{3}((?P=mark)\d{3})*", text):  # grouped digits
        digits = re.sub(r"\D", "", text)
    try:
        value = convert(digits, float) * unit
    except ValueError:
        return math.nan
    return value if value > 0 else math.nan


def read_published(words: Sequence[str], envs: Sequence[str]) -> list[Published]:
    """Those of these envs. Each word is a file, the name of one that tfrl ships, or ENV=SCORE."""
    found: dict[tuple[str, str, str], Published] = {}
    for word in words:
        scores = _scores_of(word, envs)
        if not (wanted := [each for each in scores if each.env in envs]):
            named = (
                f"{scores[0].env} and no" if len(scores) > 1 else f"{scores[0].env}, which is no" if scores else "no"
            )
            raise InputError(f"--published {word} names {named} env of the runs; those are {', '.join(envs)}")
        for each in wanted:
            key = each.method, each.env, str(each.frames)
            if key in found:
                raise InputError(
                    f"--published gives {each.env} 2 values for {each.method} at one budget, but takes one"
                )
            found[key] = each
    if len({each.method for each in found.values()}) > MOST_METHODS:
        raise InputError(f"--published may name at most {MOST_METHODS} methods for the runs' envs")
    return list(found.values())


def _scores_of(word: str, envs: Sequence[str]) -> list[Published]:
    path = Path(word).expanduser()
    if path.is_file() or word in SHIPPED:
        return _read_file(path if path.is_file() else SHIPPED[word], envs)
    env, equals, score = word.partition("=")
    if not equals:
        hint = suggest(word, SHIPPED) or f"; tfrl ships {', '.join(SHIPPED)}"
        raise InputError(f"--published takes a file or ENV=SCORE, not {word!r}{hint}")
    try:
        return [Published("Published", env, math.nan, convert(score, float))]
    except ValueError as expected:
        raise InputError(f"--published needs {expected}, not {score!r}") from None


def _read_file(path: Path, envs: Sequence[str]) -> list[Published]:
    scores = []
    for block in read_blocks(path, ("score", "method", "task", "frames"), texts=3):
        for line, (_, method, task, frames), score in zip(
            block.lines, block.cells, block.columns["score"], strict=True
        ):
            if not (method and task) or "\ufffd" in method + task:
                raise InputError(f"{path}, line {line}: expected a method and a task, in a file saved as UTF-8")
            if frames and math.isnan(amount(frames)):
                raise InputError(f"{path}, line {line}: frames must be empty or a number such as 500k, not {frames!r}")
            env = f"dmc/{task}" if f"dmc/{task}" in envs else task
            scores.append(Published(method, env, amount(frames), float(score)))
    return scores
