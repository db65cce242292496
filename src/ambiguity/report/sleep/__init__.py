"""What the report shows of nights of EEG."""
