"""ui."""

from typing import Annotated

from typer import Option

from cxp.cli import options, output


def ui(
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", show_default=False, help="Default: a free one.")
    ] = 0,
    no_open: Annotated[bool, Option("--no-open", help="Only print the address.")] = False,
    project: options.Project = None,
) -> None:
    """Browse, correct and approve memories on a local page.

    The address works once, and only on this machine. Example: `cxp ui --port 8765 --no-open`
    """
    import threading
    import webbrowser

    from cxp.web import server

    def renewed(address: str) -> None:
        output.note(f"Opened. To open it again, or in another browser: {address}")

    with server.listen(port) as listener:
        site = server.Site(options.workspace(project).folder, listener, renewed)
        print(site.address, flush=True)
        output.note("This address works once. Press Ctrl-C to stop.", "dim")
        if not no_open:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(site.address,), daemon=True).start()
        site.run()
