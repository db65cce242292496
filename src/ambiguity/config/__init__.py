"""The config file as pydantic models, which hold every default. `root.load` reads one."""
