"""The keywords of stable-baselines and the files of RL Zoo, as tfrl's settings."""
