"""What one task does in each pass over the features."""
