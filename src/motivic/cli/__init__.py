"""The command line. It only parses and prints; each command imports its work when it runs."""

from importlib import import_module
from typing import Any

import click

from motivic import __version__
from motivic.errors import MotivicError, UsageError

COMMANDS = (
    "analyze",
    "inspect",
    "embed",
    "index",
    "search",
    "patterns",
    "families",
    "train",
    "evaluate",
    "publish",
)


class Commands(click.Group):
    """Loads `motivic.cli.NAME.command` on demand, and turns our errors into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"motivic.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except MotivicError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Find the motifs in symbolic music."""
