"""Why shuffled rows may flatter a model: leaks, hidden groups, order, time and copies.

Cheap screens name the suspects. Each is then put to one measurement, `trial`, and `search` acts on
those that change its figure.
"""
