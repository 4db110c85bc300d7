"""What happens in one iteration, for each family of algorithms."""
