"""The parts of `sample`: feed a model, try it, cut it in two, and run its passes."""
