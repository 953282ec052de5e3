"""serve and call."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cxp.cli import options, output
from cxp.core.home import find_home
from cxp.core.workspace import Caller, Workspace
from cxp.model import BadInput

Tools = Annotated[
    str,
    Option(metavar="SET,...", help="default, contextpool, solucortex, litica or m3; or several."),
]


def serve(tools: Tools = "default", project: options.Project = None) -> None:
    """Serve memory to an agent over MCP, on standard input and output.

    Example: `claude mcp add cxp -- cxp serve`
    """
    _stdio(tools, project, None)


def mcp(
    data_dir: Annotated[
        Path | None, Option(help="A folder where the original ContextPool kept its summaries.")
    ] = None,
    tools: Tools = "default",
    project: options.Project = None,
) -> None:
    """The original ContextPool's name for `cxp serve`."""
    _stdio(tools, project, data_dir and data_dir.expanduser().absolute())


def _stdio(tools: str, project: Path | None, original: Path | None) -> None:
    import logging

    from cxp.server import stdio

    logging.basicConfig(format="cxp: %(message)s")
    sets = [name.strip().lower() for name in tools.split(",") if name.strip()]
    stdio.serve(options.workspace(project).folder, find_home(original), sets or ["default"])


def call(
    tool: Annotated[str, Argument(help="A catalog tool; cxp_index lists them.")] = "cxp_index",
    arguments: Annotated[
        str, Argument(metavar="JSON", help="Its arguments, as an object; - reads stdin.")
    ] = "{}",
    dry_run: Annotated[bool, Option("--dry-run", "-n", help="Only check the call.")] = False,
    project: options.Project = None,
    json: Annotated[bool, Option("--json", help="The answer is always JSON.")] = True,
) -> None:
    """Call any tool as an agent would. For a batch, call cxp_call itself.

    Example: `cxp call memory_search '{"query": "rounding", "k": 3}'`
    """
    import msgspec

    from cxp.catalog.gateway import cxp_call

    try:
        given = msgspec.json.decode(options.text_of([arguments]), type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"the arguments must be a JSON object: {error}") from None
    if tool != cxp_call.name:
        given = {"tool": tool, "args": given}
    ws = Workspace(options.workspace(project).folder, Caller())
    answer = cxp_call.call(ws, given | ({"dry_run": True} if dry_run else {})).record
    output.emit(answer)
    if not all(each["ok"] for each in answer.get("batch", [answer])):
        raise Exit(1)
