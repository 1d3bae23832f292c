"""Reading the caller's tables: columns, row policies, a separate truth, and vectors.

A column of labels passes through three modules. `truth` joins it to the input, if it is in a
separate table. `missing_ids` turns every way to write "no label" into null. `policies` gathers the
cluster, label and weight as `ItemColumns`, which `labels.cells` then counts.
"""
