"""The table of commands. A command's module is loaded only when it is run or described."""

import difflib
from importlib import import_module
from typing import Annotated, Any

import typer

from cxp import __version__
from cxp.cli.quick import QuickCommand, QuickGroup

# By section of the help: each command, and its function or group in cxp.cli.
COMMANDS = {
    "Capture": {
        "sync": "sync:sync",
        "read": "preview:read",
        "summarize": "preview:summarize",
        "exclude": "sync:exclude",
    },
    "Find": {
        "search": "search:search",
        "recall": "search:recall",
        "why": "why:why",
        "handoff": "handoff:handoff",
        "list": "browse:list_memories",
        "show": "browse:show",
        "history": "browse:history",
        "projects": "browse:projects",
    },
    "Write": {
        "remember": "write:remember",
        "edit": "write:edit",
        "supersede": "write:supersede",
        "forget": "write:forget",
        "add": "documents:add",
        "grade": "review:grade",
        "flag": "review:flag",
        "review": "review:review",
        "ui": "ui:ui",
    },
    "Connect agents": {
        "install": "install:install",
        "uninstall": "install:uninstall",
        "serve": "serve:serve",
        "hook": "hook:hook",
        "watch": "watch:watch",
        "call": "serve:call",
    },
    "Share": {
        "team": "team:app",
        "check": "check:check",
        "rules": "rules:rules",
        "namespace": "namespace:app",
        "token": "token:app",
    },
    "Settings and health": {
        "config": "config:app",
        "doctor": "doctor:doctor",
        "reindex": "sync:reindex",
    },
}
# Names from the original ContextPool. They work, but are not listed.
ALIASES = {
    "mcp": "serve:mcp",
    "init": "original:init",
    "export": "original:export",
    "push": "team:push",
    "pull": "team:pull",
}
_SETTINGS = {"help_option_names": ["-h", "--help"]}


class LazyGroup(QuickGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for section, commands in (*COMMANDS.items(), (None, ALIASES)):
            if cmd_name in commands:
                return _load(cmd_name, commands[cmd_name], section)
        return None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        close = difflib.get_close_matches(args[0], self.list_commands(ctx), 1)
        known = any(args[0] in commands for commands in (*COMMANDS.values(), ALIASES))
        if close and not known and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Did you mean {close[0]!r}?")
        return super().resolve_command(ctx, args)


def _load(name: str, place: str, section: str | None) -> Any:
    module, _, attribute = place.partition(":")
    target = getattr(import_module(f"cxp.cli.{module}"), attribute)
    holder = typer.Typer(add_completion=False, rich_markup_mode="markdown")
    if isinstance(target, typer.Typer):
        holder.add_typer(target, name=name, rich_help_panel=section)
    else:
        holder.command(name, cls=QuickCommand, rich_help_panel=section)(target)
    return _with_plain_help(typer.main.get_group(holder).commands[name])


def _with_plain_help(command: Any) -> Any:
    """Typer would show `<bool>` after a flag, as if it took a value, and `<list[str]>`."""
    for param in command.params:
        if param.param_type_name == "option" and param.metavar is None:
            kind = getattr(param, "type_descriptor", None)
            if kind and not kind.is_choice:
                param.metavar = "" if param.is_flag else param.opts[0].lstrip("-").upper()
    for each in getattr(command, "commands", {}).values():
        _with_plain_help(each)
    return command


app = typer.Typer(
    cls=LazyGroup,
    no_args_is_help=True,
    context_settings=_SETTINGS,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,  # they would print local variables, which may hold secrets
)


def _version(asked: bool) -> None:
    if asked:
        print(f"cxp {__version__}")
        raise typer.Exit


@app.callback()
def cxp(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Memory for coding agents, kept as markdown in your repository.

    Example: `cxp sync`, then `cxp search "why did the cart total drift"`
    """
