"""What a run of the uncertainty study leaves: its model, its samples, and their tables."""
