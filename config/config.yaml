# The demo: every study, on small data that needs no download. `make demo` runs it.

datasets:
  - {name: digits, kind: digits}
  - {name: breast-cancer, kind: breast-cancer}
  - {name: simulated-nights, kind: simulated-sleep}

uncertainty:
  - {dataset: digits}
  - {dataset: simulated-nights, review: 10}

limit:
  - {dataset: breast-cancer}

layers:
  - {dataset: digits, networks: [perceptron, autoencoder]}

synthetic:
  - {kind: gaussian}
  - {kind: transforms}
  - {kind: dsc, separations: [0.1], correlations: [0.4, 0.8, 1.5], repeats: 5, size: 4000}
