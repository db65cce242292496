# The runs that human_labels.py holds against people's judgements. Run benchmarks.cifar10h first.
# The table `rater_scores` then has each score's correlation with people's disagreement.

datasets:
  - {name: mnist, kind: mnist}
  - {name: cifar10, kind: cifar10}
  - {name: cifar10h, kind: arrays, path: ../data/cifar10h.npz, split: part}

uncertainty:
  - {dataset: mnist, model: mnist-cnn}
  - {dataset: cifar10, model: cifar-cnn, test_on: cifar10h}
