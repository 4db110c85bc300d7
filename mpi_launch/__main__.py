import sys

from mpi_launch.cli import main

if __name__ == "__main__":
    sys.exit(main())
