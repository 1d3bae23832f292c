"""The scores and tables that compare clusters with labels."""
