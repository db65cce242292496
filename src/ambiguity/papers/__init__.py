"""The papers' synthetic experiments, and their claims held against any results."""
