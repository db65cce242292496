"""Each published finding, with the rule that it is judged by."""
