# CIFAR-10, with a gentler and longer recipe than the default, which leaves this network underfitted.

datasets:
  - {name: cifar10, kind: cifar10}

uncertainty:
  - dataset: cifar10
    model: cifar-cnn
    epochs: 15
    train: {learning_rate: 0.001, batch_size: 64}
