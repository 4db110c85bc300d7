"""Typed settings in one flat namespace, read from flags, files, presets and keyword arguments."""
