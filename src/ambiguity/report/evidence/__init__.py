"""What the first screen rests on, as tables of a bounded size."""
