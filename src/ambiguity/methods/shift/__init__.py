"""The checks on new data: for an unfamiliar row, and for a shifted batch of rows."""
