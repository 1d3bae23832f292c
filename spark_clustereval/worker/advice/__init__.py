"""Which clusters to split or merge, and which rows to move, judged from rows of each cluster."""
