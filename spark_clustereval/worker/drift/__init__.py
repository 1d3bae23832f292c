"""What drift measures of each row, once both tables' centroids are known."""
