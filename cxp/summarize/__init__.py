"""Turn a session into insights."""
