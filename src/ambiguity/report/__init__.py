"""The page: a first screen of answers for each data set, its evidence, and each section."""
