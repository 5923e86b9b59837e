"""Runs the `graveyard` executable, and reads its stream of events."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NoReturn

from graveyard.errors import EngineError, InputError

Event = dict[str, Any]

EXECUTABLE_VARIABLE = "GRAVEYARD_EXECUTABLE"
INPUT_ERROR_EXIT_CODE = 2
INTERRUPTED_EXIT_CODE = 130
# The watchdog's standard input closes when this process dies. It then sends SIGTERM, on which the
# engine saves its finished fits, and SIGCONT in case the engine is stopped.
WATCHDOG_SCRIPT = 'read -r line; kill -TERM "$0"; kill -CONT "$0"'


def find_executable() -> str:
    """Return the program that `GRAVEYARD_EXECUTABLE` names, or else the one in the package."""
    bundled_path = Path(__file__).parent / "_engine/bin/graveyard"
    return os.path.abspath(os.environ.get(EXECUTABLE_VARIABLE) or bundled_path)


def execute_command_line() -> NoReturn:
    """Replace this process with the engine. It is the entry point of the `graveyard` command."""
    # Python ignores SIGPIPE and SIGXFSZ, which the engine's own children would inherit.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.execv(find_executable(), ["graveyard", *sys.argv[1:]])


def run_engine(
    command: Sequence[str],
    handle_event: Callable[[Event], None] = lambda event: None,
    standard_input: str = "",
    working_directory: str | None = None,
) -> None:
    """Run `command`, whose first item is the executable, and pass each event to `handle_event`."""
    error: Event | None = None
    # Files instead of pipes mean that neither process can block the other.
    with tempfile.TemporaryFile("w+") as stdin, tempfile.TemporaryFile("w+") as stderr:
        stdin.write(standard_input)
        stdin.seek(0)
        with start_process([*command, "--events"], stdin, stderr, working_directory) as process:
            for line in process.stdout or ():
                event = json.loads(line)
                error = event if event["event"] == "error" else error
                handle_event(event)
            exit_code = process.wait()
        stderr.seek(0)
        diagnostics = stderr.read().strip()
    if exit_code == INTERRUPTED_EXIT_CODE:
        raise KeyboardInterrupt
    if exit_code != 0:
        exception_type = InputError if exit_code == INPUT_ERROR_EXIT_CODE else EngineError
        if error is None:
            raise exception_type(diagnostics or f"the engine exited with code {exit_code}")
        raise exception_type(error["message"], error["help"])


@contextlib.contextmanager
def start_process(
    command: list[str], stdin: IO[str], stderr: IO[str], working_directory: str | None
) -> Iterator[subprocess.Popen[bytes]]:
    """Start the engine, which saves its fits and exits if the caller is interrupted or dies."""
    try:
        process = subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, cwd=working_directory
        )
    except OSError as error:
        remedy = f"install the wheel, or set {EXECUTABLE_VARIABLE} to a built executable"
        raise EngineError(f"cannot start {command[0]}: {error.strerror}", remedy) from error
    watchdog_command = ["sh", "-c", WATCHDOG_SCRIPT, str(process.pid)]
    with (
        process,
        subprocess.Popen(
            watchdog_command, stdin=subprocess.PIPE, start_new_session=True
        ) as watchdog,
    ):
        try:
            yield process
        except BaseException:
            process.terminate()
            process.communicate()
            raise
        finally:
            watchdog.kill()
