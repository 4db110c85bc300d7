"""Learning which pixels belong to the task, with no labels, so that learners and bonuses never see the background."""
