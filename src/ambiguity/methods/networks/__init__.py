"""Architectures, training and devices."""
