"""Predictors of every kind: how they are configured, fitted, stored and asked for passes."""
