"""The scores and tables that need features and no labels."""
