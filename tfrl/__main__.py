"""`python -m tfrl`: the same as `tfrl`."""

import sys

from tfrl.cli import main

if __name__ == "__main__":
    sys.exit(main())
