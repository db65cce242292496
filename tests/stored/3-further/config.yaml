# Made the results beside it in format 3, from data that was drawn at random.
datasets:
  - {name: scored, kind: table, path: scored.csv, label: outcome, probabilities: p_ill, ignore: [answer, sure]}
  - {name: answered, kind: table, path: scored.csv, label: outcome, answer: answer, confidence: sure, ignore: p_ill}
uncertainty:
  - {dataset: scored, model: given, risk: 0.2, costs: {ill: 3}}
  - {dataset: answered, model: given, risk: 0.2}
