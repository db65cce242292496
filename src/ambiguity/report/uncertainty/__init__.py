"""The uncertainty study in the report."""
