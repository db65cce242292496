"""The rules of limit."""
