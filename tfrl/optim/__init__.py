"""Gradients over all ranks, and the optimisers that follow them."""
