"""The libraries that only an extra installs."""

import importlib.util

from tfrl.core.errors import InputError


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Imports nothing. A folder of that name, such as the wandb/ that its client leaves, does not count."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise InputError(f"{purpose} needs {module}; install it with: pip install 'tfrl[{extra}]'")
