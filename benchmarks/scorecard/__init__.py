"""How often each verdict is a false alarm, and how often it finds what is there."""
