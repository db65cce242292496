"""What the stack is once fitted: plain arrays that NumPy and SciPy alone turn into predictions.

The names of the fields, the kinds in `arrays.py`, and what each step and learner computes with its
constants, are the format of stored stacks. To compute something else, add a kind.
"""
