# The demo: every study, offline, in a few minutes.
datasets:
  - {name: digits, kind: digits}

uncertainty:
  - {dataset: digits, train_fractions: [0.1, 1]}
