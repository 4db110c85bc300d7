"""Past steps: a store, ways to read it, and ways to choose from it. No TensorFlow, no MPI."""
