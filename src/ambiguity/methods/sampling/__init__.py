"""Stochastic passes through any PyTorch model. `sample` is the way in."""
