"""How accurate can any classifier get? Exact limits, classifiers, and an estimate."""
