"""motivic evaluate"""

import click

from motivic.cli.script import Commands

TASKS = ("encoder", "benchmark", "bars", "tune", "form", "names", "harmony", "patterns", "families")
SOURCES = {task: f"evaluate_{task}:command" for task in TASKS} | {"main-theme": "evaluate_tune:main_theme"}


class Tasks(Commands):
    """Without a task's name, the encoder is scored."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*SOURCES, *ctx.help_option_names):
            args = ["encoder", *args]
        return super().parse_args(ctx, args)


@click.group("evaluate", cls=Tasks, sources=SOURCES)
def command() -> None:
    """Score an encoder (the default), bar finding, the tune, form, harmony, patterns or tune families."""
