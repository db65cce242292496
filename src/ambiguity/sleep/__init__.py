"""Nights of EEG as a source of epochs, and their part of the report."""
