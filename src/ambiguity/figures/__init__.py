"""What the report's sections share: one look, one wording of numbers, and how they are written."""
