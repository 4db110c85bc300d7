"""Stepping environments into segments or a replay."""
