"""The types that the public functions return, and the rules that judge and print them."""
