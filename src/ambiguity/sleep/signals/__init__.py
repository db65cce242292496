"""One channel of a recording, whatever its format."""
