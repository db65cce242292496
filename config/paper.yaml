# Every experiment of both papers, at their own settings: `ambiguity run paper`.

datasets:
  - {name: mnist, kind: mnist}
  - {name: cifar10, kind: cifar10}
  - {name: imagenet, kind: imagenet, optional: true}
  - name: ham10000
    kind: ham10000
    optional: true
    backbone: resnet50.a1_in1k
    crop: false
    group: null  # the paper splits by image
    split: {train: 0.9, validation: 0.05, test: 0.05}
  # The paper's 68 nights are private. Those in DATA_DIR/sleep/nights stand in, or else Sleep-EDF.
  - {name: sleep-fourier, kind: sleep, otherwise: sleep-edf, features: fourier}
  - {name: sleep-autocorrelation, kind: sleep, otherwise: sleep-edf, features: autocorrelation}
  - name: sleep-spectrum
    kind: sleep
    otherwise: sleep-edf
    features: spectrum
    group: null  # the paper splits epochs at random
    split: {train: 0.72, validation: 0.08, test: 0.2}

uncertainty:
  - name: mnist
    dataset: mnist
    model: mnist-cnn
    train_fractions: &fractions [0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1]
    rare_class: "3"
    class_fractions: &class_fractions [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1]
  - name: cifar10
    dataset: cifar10
    model: cifar-cnn
    train_fractions: *fractions
    rare_class: cat
    class_fractions: *class_fractions
  - name: mnist-bayesian
    dataset: mnist
    model: mnist-cnn
    method: bayes-by-backprop
    kl_weight: 1
    train_fractions: *fractions
    rare_class: "3"
    class_fractions: *class_fractions
  - name: imagenet
    dataset: imagenet
    model: resnet50.a1_in1k  # the paper's is inception-v1
  - name: skin-lesions
    dataset: ham10000
    model: {name: mlp, args: {hidden: [512, 64]}}
    by: [dx_type]

limit:
  - dataset: sleep-fourier
    classifiers: &three [perceptron, naive-bayes, gaussian-bayes]
    priors: flat
  - {dataset: sleep-autocorrelation, classifiers: *three, priors: flat}

layers:
  - dataset: mnist
    networks: [perceptron, autoencoder]
    seeds: [0, 1, 2]
    scaling: unit
    train: &adam {learning_rate: 0.001, weight_decay: 0}
    mds_points: 5000
  - {dataset: sleep-spectrum, seeds: [0, 1, 2], scaling: range, train: *adam}

synthetic:
  - {kind: gaussian}
  - {kind: transforms}
  - kind: dsc
    dimensions: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    separations: [0.1, 1]
    classifiers: *three
  - kind: dsc
    separations: [0, 0.5, 1, 1.5, 2, 3, 4, 5]
    correlations: [0, 1]
    classifiers: *three
  - kind: dsc
    separations: [0.1, 1]
    correlations: &correlations [0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 1.75, 2]
    classifiers: *three
  - kind: dsc
    separations: [0.1]
    correlations: *correlations
    repair: clip
    classifiers: [gaussian-bayes]
