"""The default model: stacked generalisation (Wolpert, 1992) of many learners.

Once fitted it is plain arrays, which `steps`, `fitted`, `passes` and `model` turn into predictions
with NumPy and SciPy alone. The names of their fields, `KINDS` and `STORED_FIELDS` in `model`, and
what each step, learner and pass computes with its constants, are the format of stored stacks. To
compute something else, add a kind.
"""
