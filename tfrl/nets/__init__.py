"""Keras networks: how observations are read, torsos, action heads and the actor-critic that joins them."""
