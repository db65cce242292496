"""Signals: how they are recognised, the ways to read them, and windows that overlap.

A signal is given by the *places* (channels, steps) of its values within a flattened row, and
*traces* are those values for several rows, as (N, channels, steps).
"""
