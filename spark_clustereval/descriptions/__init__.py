"""What is in each cluster: its distinctive words, numbers and categories."""
