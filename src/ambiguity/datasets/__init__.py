"""The Arrow data set that every study reads, and the sources that become one."""
