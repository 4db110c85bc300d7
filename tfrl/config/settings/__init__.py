"""Every setting, with its meaning, its limits and its plain default."""
