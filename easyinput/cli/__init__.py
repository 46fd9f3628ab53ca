"""The `easyinput` command.

Each command is the module of its name in this package, with a line in COMMANDS. The module's docstring is
its help text. It has an `EXAMPLE` command line, `add_arguments(parser)`, and `run(args)`, which may return
an exit status. It imports the reading core and TensorFlow only inside `run`, so that help and mistakes in a
config are answered at once.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

from easyinput.cli import arguments, console, out_of_memory
from easyinput.errors import ConfigError, EasyInputError, suggestion
from easyinput.training.interrupts import Terminated, orderly_ctrl_c
from easyinput.version import __version__

COMMANDS = {
    "init": "write a first config from a data file",
    "prepare": "add histories, counts and gaps to an event log, each from earlier events only",
    "check": "read all the input without training, and list its problems",
    "peek": "show a few rows, from raw cells to what the model receives",
    "fit": "fill in a config's vocabularies, boundaries and ranges from the data",
    "train": "train a model, evaluate it and export it",
    "eval": "compute a checkpoint's metrics on the eval input",
    "export": "write a checkpoint as a SavedModel that takes raw fields",
    "predict": "score the rows of a file with a SavedModel",
    "bench": "time the input, and say what would make it faster",
    "parity": "check that a SavedModel computes the features that training does",
    "convert": "write the input as TFRecord, Parquet, prebatched or packed files",
}
# As a shell reports SIGINT, SIGPIPE and SIGTERM.
INTERRUPTED = 130
PIPE_CLOSED = 141
TERMINATED = 143


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    console.escape_what_cannot_be_printed()
    try:
        with (
            orderly_ctrl_c(),
            console.logging_to_stderr(),
            console.quiet_tensorflow(),
            out_of_memory.explained(),
            contextlib.redirect_stdout(console.NamedStdout()),
        ):
            status = _dispatch(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        console.discard_stdout()
        return PIPE_CLOSED
    except EasyInputError as error:
        console.complain(str(error))
        return error.exit_status
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        console.complain(f"{place}{error.strerror or error}")
        return 1
    except Terminated:
        print("\nTerminated.", file=sys.stderr)
        return TERMINATED
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return INTERRUPTED


def _dispatch(argv: list[str]) -> int:
    if not argv:
        print(_overview(), file=sys.stderr)
        return ConfigError.exit_status
    name, *rest = argv
    if name == "help" and rest:
        name = rest[0]
        rest = ["--help"]
    if name in ("-h", "--help", "help", "--version"):
        print(f"easyinput {__version__}" if name == "--version" else _overview())
        return 0
    if name not in COMMANDS:
        raise ConfigError(f'no command "{name}". {suggestion(name, COMMANDS)}')
    command = importlib.import_module(f"{__name__}.{name}")
    try:
        args = arguments.parse(_parser(name, command), rest)
    except SystemExit as stop:
        return int(stop.code or 0)
    return command.run(args) or 0


class _Parser(argparse.ArgumentParser):
    """Its errors repeat arguments, which may be signed links."""

    def error(self, message: str) -> NoReturn:
        super().error(console.public(message))


def _parser(name: str, command: ModuleType) -> argparse.ArgumentParser:
    parser = _Parser(
        prog=f"easyinput {name}",
        description=command.__doc__,
        epilog=f"example:\n  {command.EXAMPLE}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    return parser


def _overview() -> str:
    commands = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: easyinput COMMAND [options]\n\n"
        "Fast TensorFlow input for recommender models, from one config file.\n\n"
        f"commands:\n{commands}\n\n"
        "`easyinput COMMAND --help` gives a command's options and an example."
    )
