"""Each job reads its input, builds a result and writes the run."""
