"""Each operation, declared once, for MCP and `cxp call`."""
