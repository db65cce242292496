"""Nights of EEG: recordings, hypnograms, and features of their epochs."""
