# Made the results beside it, from data that was drawn at random.
datasets:
  - {name: trial, kind: table, path: trial.csv, label: outcome}
  - {name: scored, kind: table, path: scored.csv, label: outcome, probabilities: "p_*"}
  - {name: spots, kind: arrays, path: spots.npz}
uncertainty:
  - dataset: trial
    model: {name: mlp, args: {hidden: [8]}}
    method: [dropout, bayes-by-backprop, ensemble]
    members: 2
    dropout: 0.2
    passes: 1000
    epochs: 100
    risk: 0.3
  - {dataset: trial, model: stack, risk: 0.3}
  - {dataset: scored, model: given, risk: 0.3}
  - {dataset: spots, model: mnist-cnn, dropout: 0.2, passes: 1000, epochs: 10, risk: 0.3}
