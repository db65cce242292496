"""The first screen: three questions about each data set, answered in plain words."""
