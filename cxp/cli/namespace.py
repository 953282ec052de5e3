"""namespace."""

from typing import Annotated

from typer import Argument, Context, Typer

from cxp.cli import options, output
from cxp.core import namespaces
from cxp.core.namespaces import Access

app = Typer()

Name = Annotated[str, Argument(help="The namespace.")]
Agent = Annotated[str, Argument(help="The agent's id.")]


@app.callback(invoke_without_command=True)
def namespace(ctx: Context, json: options.Json = False) -> None:
    """Pools that several agents share, with access set for each agent."""
    if not ctx.invoked_subcommand:
        list_namespaces(json)


@app.command("list")
def list_namespaces(json: options.Json = False) -> None:
    """List the namespaces, and who may use them.

    Example: `cxp namespace list`
    """
    grants = namespaces.load(options.workspace(None).data)
    if json:
        output.emit({"namespaces": [{"name": k, "access": v} for k, v in grants.items()]})
        return
    for name, agents in grants.items():
        access = ", ".join(f"{agent} ({level})" for agent, level in agents.items())
        output.say(f"{name}: {access or 'no agent yet'}")
    if not grants:
        output.note("There is no namespace; `cxp namespace create NAME` makes one.")


@app.command()
def create(name: Name) -> None:
    """Make a namespace. No agent may use it until it is granted access.

    Example: `cxp namespace create research`
    """
    namespaces.create(options.workspace(None).data, name)
    output.note(f"Created {name}; `cxp namespace grant {name} AGENT write` opens it to an agent.")


@app.command()
def grant(
    name: Name,
    agent: Agent,
    access: Annotated[Access, Argument(help="Writing includes reading.")] = "read",
) -> None:
    """Let an agent read, or also write.

    Example: `cxp namespace grant research planner write`
    """
    namespaces.grant(options.workspace(None).data, name, agent, access)
    output.note(f"{agent} may now {access} {name}.")


@app.command()
def revoke(name: Name, agent: Agent) -> None:
    """Take an agent's access away.

    Example: `cxp namespace revoke research planner`
    """
    namespaces.grant(options.workspace(None).data, name, agent, None)
    output.note(f"{agent} may no longer use {name}.")
