# The runs that human_labels.py holds against people's judgements.

datasets:
  - {name: mnist, kind: mnist}
  - {name: cifar10, kind: cifar10}

uncertainty:
  - {dataset: mnist, model: mnist-cnn}
  - dataset: cifar10
    model: cifar-cnn
    epochs: 15
    train: {learning_rate: 0.001, batch_size: 64}
