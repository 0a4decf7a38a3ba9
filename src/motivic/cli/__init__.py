"""The command line. It only parses and prints; each command imports its work when it runs."""

from importlib import import_module

import click

from motivic import __version__
from motivic.cli.script import Script

# The module and the name of each command.
COMMANDS = {
    "analyze": ("pieces", "analyze"),
    "inspect": ("pieces", "inspect"),
    "patterns": ("pieces", "patterns"),
    "embed": ("collection", "embed"),
    "index": ("collection", "index"),
    "search": ("collection", "search"),
    "families": ("families", "command"),
    "train": ("train", "command"),
    "evaluate": ("evaluate", "command"),
    "publish": ("publish", "command"),
}


class Commands(Script, click.Group):
    """Loads each command on demand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name]
        return getattr(import_module(f"motivic.cli.{module}"), name)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Find the motifs in symbolic music."""
