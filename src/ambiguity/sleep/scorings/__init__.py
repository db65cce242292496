"""Scoring files of every form, and how they are laid over a recording."""
