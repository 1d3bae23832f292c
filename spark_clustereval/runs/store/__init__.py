"""The tables of an output, and how a run is written to them and removed from them."""
