"""The command line. It only parses and prints; each command imports its work when it runs."""

from importlib import import_module
from itertools import pairwise
from typing import Any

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

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Click would read `--csv --json` as a table in a folder called "--json"."""
        name, command, rest = super().resolve_command(ctx, args)
        options = [each for each in (command.params if command else ()) if isinstance(each, click.Option)]
        with_value = {word for option in options if not option.is_flag for word in option.opts}
        for word, following in pairwise(rest):
            if word in with_value and following.startswith("--"):
                raise click.UsageError(f"{word} needs a value before {following}")
        return name, command, rest


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Find the motifs in symbolic music."""
