"""The command line. It only parses and prints; each command imports its work when it runs."""

from importlib import import_module

import click

from motivic import __version__
from motivic.cli.script import Script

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


class Commands(Script, click.Group):
    """Loads `motivic.cli.NAME.command` on demand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"motivic.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Find the motifs in symbolic music."""
