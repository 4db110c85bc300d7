"""`python -m tfrl.run`, alone or under `mpirun`: the same as `tfrl run`."""

import sys

from tfrl.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
