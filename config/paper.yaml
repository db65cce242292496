# Every experiment of both papers, at their own settings: `ambiguity run paper`.

datasets:
  - {name: mnist, kind: mnist}
  - {name: cifar10, kind: cifar10}
  - {name: imagenet, kind: imagenet, optional: true}
  - name: ham10000
    kind: ham10000
    optional: true
    backbone: resnet50.a1_in1k
    group: null  # the paper splits by image
    split: {train: 0.9, validation: 0.05, test: 0.05}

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
