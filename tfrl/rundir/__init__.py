"""The files of a run: settings, tables, TensorBoard events and checkpoints. docs/run-directory.md gives the formats."""
