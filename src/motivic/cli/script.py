"""How `motivic`, and scripts such as training/train.py, print and end."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

import click

from motivic.errors import MotivicError, UsageError
from motivic.text import printable


class Script(click.Command):
    """Turns errors into one line, with exit status 2 for a wrong call and 1 for the rest."""

    def main(self, *args: Any, **options: Any) -> Any:
        if threading.current_thread() is threading.main_thread():
            # A run that is told to stop removes its partial files on the way out.
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().main(*args, **options)
        except OSError as error:
            _drop_standard_output()
            where = f"{error.filename}: " if error.filename else ""
            say(f"Error: {where}{error.strerror or error}", err=True)
            sys.exit(1)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _check_values(self, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(printable(str(error))) from error
        except MotivicError as error:
            raise click.ClickException(printable(str(error))) from error


class Commands(Script, click.Group):
    """Loads each command on demand, from the "module:name" that `sources` gives for it."""

    def __init__(self, sources: dict[str, str], **settings: Any) -> None:
        super().__init__(**settings)
        self.sources = sources

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.sources)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"motivic.cli.{self.sources[cmd_name]}") if cmd_name in self.sources else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _check_values(command, rest)
        return name, command, rest


def _check_values(command: click.Command, args: list[str]) -> None:
    """Click would read `--csv --json` as a table in a folder called "--json"."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    with_value = {word for option in options if not option.is_flag for word in option.opts}
    for word, following in pairwise(args):
        if word in with_value and following.startswith("--"):
            raise click.UsageError(f"{word} needs a value before {following}")


def say(text: object, err: bool = False, end: str = "\n") -> None:
    """Print lines that may hold users' names, on standard output or else on standard error."""
    if not err and sys.stdout is None:
        raise click.ClickException("cannot write to standard output: it is closed")
    try:
        click.echo("\n".join(map(printable, str(text).split("\n"))) + end, nl=False, err=err)
    except OSError as error:
        if err:
            return
        _drop_standard_output()
        if isinstance(error, BrokenPipeError):  # its reader, such as `head`, has had enough
            sys.exit(1)
        raise click.ClickException(f"cannot write to standard output: {error.strerror}") from error


def exit_on_failures(failures: Sequence[str]) -> None:
    for failure in failures:
        say(printable(f"Error: {failure}"), err=True)
    if failures:
        sys.exit(1)


def _drop_standard_output() -> None:
    """Python would otherwise fail once more, as it flushes on its way out."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
