"""The synthetic study in the report."""
