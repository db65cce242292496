"""Why shuffled cross-validation may be optimistic: leaks, hidden groups, order, time and copies.

Cheap screens name the suspects. `trial` then cross-validates a small forest with and without a
guard against each, and `search` acts on those where the accuracy drops.
"""
