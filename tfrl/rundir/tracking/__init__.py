"""Experiment trackers. A process of its own follows the run's files, so no client can stop or slow training."""
