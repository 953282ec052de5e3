"""hook. Only its help is used from here: `cxp.__main__` runs it without the command table."""

from typing import Annotated

from typer import Option

from cxp.agents.hook import main


def hook(
    env: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Set a location, such as CXP_HOME.")
    ] = None,
) -> None:
    """Answer an agent's event from standard input: brief, capture, or offer an earlier fix.

    `cxp install` registers it. It always exits 0.

    Example: `echo '{"hook_event_name": "SessionStart"}' | cxp hook`
    """
    main([word for pair in env or () for word in ("--env", pair)])
