"""The layer study: how far classes separate (GDV), and what that looks like (MDS)."""
