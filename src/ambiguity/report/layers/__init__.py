"""The layer study: where the classes separate."""
