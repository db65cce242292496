"""The limit study in the report."""
