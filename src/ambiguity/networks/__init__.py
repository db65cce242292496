"""Architectures, their training, and the devices they run on."""
