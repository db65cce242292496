"""The settings of Metzner et al. (2022), which the config needs without loading SciPy."""

RATE = 256  # Hz
FREQUENCIES = (5, 10, 15, 20, 25, 30)  # Hz
LAGS = (1, 3, 5, 7, 9, 11)  # samples at RATE
