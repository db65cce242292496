"""How `sample` gets its speed: watch a model, cut it in two, and tune both halves."""
