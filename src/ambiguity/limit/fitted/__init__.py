"""What the stack is once fitted: plain arrays that NumPy and SciPy alone turn into predictions.

The names of the fields, and the kinds in `arrays.py`, are the format of stored stacks.
"""
