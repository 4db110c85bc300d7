"""Using a trained model: predictions, evaluation, the probe and export."""
