"""The methods that several subjects use. They take arrays and models, and know no config."""
