"""The kinds of predictor. `kinds` lists them, and `interface` says what each must offer."""
