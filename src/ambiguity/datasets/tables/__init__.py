"""Tables as users save them, from their bytes to the roles of their columns."""
