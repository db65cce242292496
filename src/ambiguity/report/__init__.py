"""Figures, findings and the page. Reads result tables, never a model."""
