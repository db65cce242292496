"""The rules of synthetic."""
