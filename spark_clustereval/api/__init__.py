"""The public functions. Each builds an `Evaluation`, and asks it one question."""
