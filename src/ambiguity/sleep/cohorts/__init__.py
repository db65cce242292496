"""Which recordings there are, with whose scoring and of which subject."""
