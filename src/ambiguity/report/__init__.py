"""The report. It reads result tables, never a model.

`answers` is the first screen and `evidence` what follows it, for each data set; `page` sets both
as HTML. Each other folder is a section of figures, with a job of its own: its `section` module has
a `TITLE` and `write(section, tables, settings)`.
"""
