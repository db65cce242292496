"""Deciding in use: the log, audits, and what people's answers teach."""
