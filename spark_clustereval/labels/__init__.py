"""The scores and tables that compare clusters with labels.

A labelled row becomes a score in five steps. `inputs.truth` joins the label to the row, and
`inputs.policies` reads both ids. `cells` counts the rows of each pair of a cluster and a label.
`histograms` reduces those cells to a few totals on the driver. `scores` turns the totals into named
scores. `state.LabelState` runs the steps once and keeps what they give.

`Evaluation` enters through `kinds.Labels`: `scores` returns the scores, and `breakdown` returns a
table from `breakdowns`. The package `runs` stores both.
"""
