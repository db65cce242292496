"""From a model's passes to scores of doubt, and how well those find errors."""
