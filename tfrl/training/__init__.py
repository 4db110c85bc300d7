"""The one training loop, which the command line and the Python API share."""
