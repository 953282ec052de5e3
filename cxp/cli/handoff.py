"""handoff."""

from typing import Annotated

from typer import Option

from cxp import sources
from cxp.catalog.handoff import session_handoff
from cxp.cli import options, output


def handoff(
    session: Annotated[
        str | None, Option(metavar="ID", help="This session, not the latest.")
    ] = None,
    agent: Annotated[str | None, Option(help="The latest session of this agent.")] = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Where the last session stopped: its goal, what was done, its files and what is open.

    Example: `codex "Go on with this: $(cxp handoff)"`
    """
    if agent:
        sources.locations(agent)  # an unknown name is answered with the known ones
    ws = options.workspace(project)
    reply = session_handoff.call(ws, {"host_agent": agent, "session": session})
    if json:
        output.emit(reply.record)
    else:
        output.say(reply.text)
