"""The rules of layers."""
