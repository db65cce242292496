"""The scores by name, for code that must list them without loading NumPy."""

SCORES = ("bc", "bc_max", "bc_gaussian", "variance", "entropy", "mutual_information", "doubt")
