"""Reading the caller's tables: columns, row policies, a separate truth, and vectors."""
