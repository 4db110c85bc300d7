"""Many runs on one machine: the cells of a study, or the trials of a search."""
