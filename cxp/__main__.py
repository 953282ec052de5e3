"""The entry point, and the one place where errors become messages and exit codes."""

import io
import os
import sys


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        from cxp.agents import hook  # typer alone would take much of a hook's time

        hook.main(sys.argv[2:])
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)


def run(arguments: list[str]) -> int:
    import sqlite3

    from cxp.cli.app import app
    from cxp.cli.output import warn
    from cxp.model import BadInput, CxpError

    try:
        try:
            app(arguments, prog_name="cxp")
        finally:
            sys.stdout.flush()
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else int(bool(done.code))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except (CxpError, sqlite3.OperationalError) as error:
        warn(str(error))
        return 2 if isinstance(error, BadInput) else 1
    return 0


if __name__ == "__main__":
    main()
