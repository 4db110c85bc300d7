"""Planning, checking and resuming a job. None of it needs TensorFlow, so bad input is refused quickly."""
