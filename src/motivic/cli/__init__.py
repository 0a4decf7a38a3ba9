"""The command line. It only parses and prints; each command imports its work when it runs."""

import click

from motivic import __version__
from motivic.cli.script import Commands

COMMANDS = {
    "open": "workbench:command",
    **{name: f"pieces:{name}" for name in ("analyze", "inspect", "patterns")},
    **{name: f"collection:{name}" for name in ("embed", "index", "search")},
    **{name: f"{name}:command" for name in ("families", "train", "evaluate", "publish")},
}
SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


@click.group(cls=Commands, sources=COMMANDS, context_settings=SETTINGS)
@click.version_option(__version__)
def main() -> None:
    """Find the motifs in symbolic music."""
