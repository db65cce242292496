"""The papers' findings held against the result tables. A module's `judge` yields verdicts."""
