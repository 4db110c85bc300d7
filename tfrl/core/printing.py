"""Standard output that cannot fail on a character."""

import io
import sys


def tolerate_any_locale() -> None:
    """Batch jobs often run in an ASCII locale, where printing "×" or a file's accent would end them."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        is_unicode = sys.stdout.encoding.lower().startswith("utf")
        sys.stdout.reconfigure(errors="surrogateescape" if is_unicode else "replace")
