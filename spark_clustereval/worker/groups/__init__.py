"""The scores from features, for many separate clusterings in one task.

A group is the rows that share a value of `group_col`. Each group is a clustering by itself. An
array named `owners` gives the number of the group that each row or cluster belongs to.
"""
