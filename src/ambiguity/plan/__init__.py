"""The only place where a config becomes runs, paths and job specs."""
