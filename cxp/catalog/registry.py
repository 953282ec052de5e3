"""Every operation, by name."""

from cxp.catalog import chatlog, code, context, documents, handoff, memory
from cxp.catalog.tool import Tool

CATALOG: dict[str, Tool] = {
    tool.name: tool
    for module in (context, memory, chatlog, documents, code, handoff)
    for tool in module.TOOLS
}
