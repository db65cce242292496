"""Which answers to accept at a promised error rate, what they cost, and prediction sets."""
