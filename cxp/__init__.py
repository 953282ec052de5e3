"""ContextPool: memory for coding agents. Only the names in `__all__` are public."""

__version__ = "0.1.0"
