"""How many clusters each kind of work on the features takes."""

# Work that grows with the square of the clusters, or with rows times clusters, stops here.
MAX_COMPARED_CLUSTERS = 20_000
# The tables by row and by cluster refuse more clusters than this, unless the method is "exact".
MAX_TABLE_CLUSTERS = 100_000
# Past this, a plot draws its rows whatever their clusters, because each would get too few.
MAX_STRATIFIED_CLUSTERS = 2048
