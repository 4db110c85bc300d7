"""Pure maths, by topic."""
