# The paper's first experiment, in a few minutes: `ambiguity run config/mnist.yaml`.

datasets:
  - {name: mnist, kind: mnist}

uncertainty:
  - {dataset: mnist, model: mnist-cnn}
