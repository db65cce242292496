"""The papers' findings held against the result tables. Each module's `judge` yields verdicts."""
