"""Reading how far a run has come."""

import json
from pathlib import Path
from typing import Any

from tfrl.core.errors import InputError


def read_summary(logdir: Path) -> dict[str, Any]:
    """`summary.json`, which is as of the last checkpoint; empty for a run that has not started."""
    path = logdir / "summary.json"
    try:
        summary = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: it is damaged ({error}); resuming the run writes it anew") from None
    if not isinstance(summary, dict):
        raise InputError(f"{path} was not written by tfrl")
    return summary
