"""The Arrow data set that every study reads, and one reader per source."""
