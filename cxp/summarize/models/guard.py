"""Runs a program, and kills it and its children as soon as whoever started this script is gone.

Usage: guard.py FOLDER PROGRAM [ARGUMENT...]

Standard input is a pipe that only the starter holds. The system closes it when the starter dies,
even by SIGKILL. The program's own streams are the files `stdin`, `stdout` and `stderr` in FOLDER.
This is run as a script, with nothing but the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

CANNOT_START = 127


def main(folder: Path, command: list[str]) -> int:
    done, abandoned = threading.Event(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: done.set())
    with (
        open(folder / "stdin", "rb") as stdin,
        open(folder / "stdout", "wb") as stdout,
        open(folder / "stderr", "wb") as stderr,
    ):
        try:
            child = subprocess.Popen(
                command,
                cwd=folder / "work",
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            stderr.write(str(error).encode("utf-8", "replace"))
            return CANNOT_START

    def watch_starter() -> None:
        os.read(0, 1)
        abandoned.set()
        done.set()

    def watch_child() -> None:
        child.wait()
        done.set()

    for watch in (watch_starter, watch_child):
        threading.Thread(target=watch, daemon=True).start()
    done.wait()
    kill_tree(child)
    if abandoned.is_set():
        shutil.rmtree(folder, ignore_errors=True)  # it holds the prompt
    return child.wait()


def kill_tree(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if child.poll() is None:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(child.pid)], check=False)
    else:
        # Ask first: the program may be writing a refreshed sign-in.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)
            os.killpg(child.pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
