"""Values that change over a run."""


def scheduled(value: float, schedule: str, fraction_done: float) -> float:
    """A "constant" value, or one that falls "linear"ly to 0 at the end of the run."""
    return value * max(0.0, 1.0 - fraction_done) if schedule == "linear" else value


def crossed(before: int, after: int, period: int) -> bool:
    """Whether a count passed or reached a multiple of `period` on its way. A period of 0 is never crossed."""
    return period > 0 and after // period > before // period
