"""The data sets in the report."""
