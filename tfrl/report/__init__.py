"""From run directories to a paper's figures and tables. No TensorFlow, no MPI."""
