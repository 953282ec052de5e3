"""Other memory servers' tools, under their own names, on top of the catalog."""
