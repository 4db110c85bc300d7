"""The one training loop, which the command line and the Python API share.

`job` and `resuming` check everything that can be checked without TensorFlow, so that bad input is refused quickly.
"""
