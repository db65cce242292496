"""Monte Carlo dropout, and other stochastic passes, through any PyTorch model. See `sample`."""
