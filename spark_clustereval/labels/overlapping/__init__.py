"""BCubed for items that belong to several clusters or classes."""
