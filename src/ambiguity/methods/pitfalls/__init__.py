"""Why shuffled cross-validation may be optimistic: leaks, hidden groups, order, time and copies.

Screens choose what to try. `trial` then cross-validates a small forest with and without a guard,
and `search` takes the guards under which the accuracy drops. A guard that costs nothing, such as
keeping true copies together, needs no such drop.
"""
