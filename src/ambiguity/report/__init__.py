"""Figures, findings and the page. Reads result tables, never a model.

Each folder is a section: its `section` module has a `TITLE` and `write(section, tables, settings)`.
"""
