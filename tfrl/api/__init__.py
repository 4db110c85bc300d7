"""The Python API: agents in the shape of stable-baselines', and their callbacks."""
