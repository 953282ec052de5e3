"""Register cxp with coding agents, and answer their hooks."""
