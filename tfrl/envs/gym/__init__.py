"""Any Gymnasium environment, Atari included."""
