"""The markdown format, and safe reads and writes of a folder that holds it."""
