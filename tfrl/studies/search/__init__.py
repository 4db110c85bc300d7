"""Tuning: a study file with ranges and a budget of trials, which Optuna searches. docs/tuning.md gives the format."""
