"""Which clusters to split or merge, and which rows to move, judged from rows of each cluster.

A reference is a sampled row that stands for some rows of its cluster. A voter is a reference that
serves as a possible nearest neighbour of other rows. A split cuts a cluster into two halves.
"""
