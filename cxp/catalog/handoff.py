from cxp.catalog.tool import Tool

TOOLS: tuple[Tool, ...] = ()
