"""From flags, files and presets to layers of settings."""
