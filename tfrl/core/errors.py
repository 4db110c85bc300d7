"""The failures that tfrl explains in one line instead of a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting or file that the user must correct. The command line exits with status 2."""


class RunError(RuntimeError):
    """A failure whose cause is known, such as a full disk or a dead worker. The command line exits with status 1."""


def suggest(name: str, candidates: Iterable[str]) -> str:
    """Returns "; did you mean X?" for the candidate closest to a mistyped name, or "" if none is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    closest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[closest[0]]}?" if closest else ""
