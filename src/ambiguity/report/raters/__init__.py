"""The raters study in the report."""
