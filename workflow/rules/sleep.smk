"""The rules of sleep."""
