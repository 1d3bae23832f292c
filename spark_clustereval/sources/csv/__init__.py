"""Reading CSV files as people save them."""
