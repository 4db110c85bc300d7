"""Building and restoring all that is learned."""
