"""The uncertainty study: which predictions to trust, and the decider that acts on it."""
