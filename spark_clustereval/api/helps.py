"""The help texts that public functions in several files share."""

# For a function that joins no truth and draws no sample, of which the declared help speaks.
ID_HELP = "The column of unique ids, or several columns that are an id together."
