"""Thresholds that keep a promised error rate, and prediction sets."""
