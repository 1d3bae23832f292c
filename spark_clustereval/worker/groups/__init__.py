"""The scores from features, for many separate clusterings in one task."""
