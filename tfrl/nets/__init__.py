"""How observations are read and augmented, and the encoders that turn them into features."""
