# Why some of the papers' claims differ. Each entry varies a setting that a paper leaves open.
# docs/reproduction.md reads the results.

datasets:
  # The layer study takes a network once for a data set, so each of its settings has a copy.
  # A claim is judged on the first copy, which has the settings of `paper`.
  - {name: mnist, kind: mnist}
  - {name: mnist-1-epoch, kind: mnist}
  - {name: mnist-4-epochs, kind: mnist}
  - {name: mnist-36-epochs, kind: mnist, split: {train: 1}}  # no validation, so no early stop
  - &spectrum
    name: sleep-range
    kind: sleep
    otherwise: sleep-edf
    features: spectrum
    group: null
    split: {train: 0.72, validation: 0.08, test: 0.2}
  - {<<: *spectrum, name: sleep-standard}
  - {<<: *spectrum, name: sleep-unscaled}
  - {<<: *spectrum, name: sleep-1-epoch}
  - {name: cifar10, kind: cifar10}

layers:
  # A8: how long the perceptron trains. `paper` trains it for 12 epochs.
  - &perceptron
    dataset: mnist
    networks: [perceptron]
    seeds: [0, 1, 2]
    scaling: unit
    train: &adam {learning_rate: 0.001, weight_decay: 0}
    mds_points: 200
  - {<<: *perceptron, dataset: mnist-1-epoch, epochs: 1}
  - {<<: *perceptron, dataset: mnist-4-epochs, epochs: 4, seeds: [0]}
  - {<<: *perceptron, dataset: mnist-36-epochs, epochs: 36, seeds: [0]}
  # A10: how the autoencoder's inputs are scaled, and how long it trains.
  - &autoencoder
    dataset: sleep-range
    networks: [autoencoder]
    scaling: range
    train: *adam
    mds_points: 200
  - {<<: *autoencoder, dataset: sleep-standard, scaling: standard}
  - {<<: *autoencoder, dataset: sleep-unscaled, scaling: none}
  - {<<: *autoencoder, dataset: sleep-1-epoch, epochs: 1}

uncertainty:
  # U10: how long a small train set is trained on. `paper` allows 67 and 15 epochs.
  - &little
    name: cifar10-1-epoch
    dataset: cifar10
    model: cifar-cnn
    train_fractions: [0.01, 0.05]
    epochs: 1
  - {<<: *little, name: cifar10-4-epochs, epochs: 4}
  # U7: the KL weight and the prior, at the largest train fraction at which the paper's network
  # fails. `paper` has a weight of 1 and a standard deviation of 0.1.
  - &bayesian
    name: bayesian-kl-10
    dataset: mnist
    model: mnist-cnn
    method: bayes-by-backprop
    kl_weight: 10
    train_fractions: [0.1]
    passes: 20
  - {<<: *bayesian, name: bayesian-prior-1, kl_weight: 1, prior_std: 1}
  - <<: *bayesian  # this one fails too, so it is also tried on the claim's other two parts
    name: bayesian-prior-0.01
    kl_weight: 1
    prior_std: 0.01
    train_fractions: [0.1, 1]
    rare_class: "3"
    class_fractions: [0.05]
  # U6: a network that never sees a "3", trained by the recipe of cifar10.yaml.
  - name: mnist-gentle
    dataset: mnist
    model: mnist-cnn
    epochs: 15
    train: {learning_rate: 0.001, batch_size: 64}
    rare_class: "3"
    class_fractions: [0]
    train_fractions: [0.01]  # in place of a full run, on which U1 would be judged
