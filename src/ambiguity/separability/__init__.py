"""Where do the classes separate? GDV and MDS."""
