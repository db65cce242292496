"""What all studies share of the workflow: the plan, its paths, and how a job is run."""
