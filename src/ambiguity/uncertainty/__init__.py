"""Which predictions can I trust? Sampling, scores, their evaluation, and referral."""
