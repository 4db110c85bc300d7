"""The DeepMind Control suite, from states or pixels."""
