"""Policies, and the heads that turn features into actions and values."""
