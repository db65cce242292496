"""Calibrating a model and deciding with it, in memory. Jobs, commands and the estimator call it.

`models.fitting.fit` gives a model, `calibration.calibrate` makes a `Decider` of it, and
`applying.Applier` decides new rows with that. `evaluation` measures the decisions.
"""
