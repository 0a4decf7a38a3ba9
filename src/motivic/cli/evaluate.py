"""motivic evaluate"""

from importlib import import_module

import click

TASKS = ("encoder", "bars", "form", "patterns", "families")


class Tasks(click.Group):
    """Loads `motivic.cli.evaluate_TASK.command` on demand. Without a task's name, the encoder is scored."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(TASKS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"motivic.cli.evaluate_{cmd_name}").command if cmd_name in TASKS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*TASKS, *ctx.help_option_names):
            args = ["encoder", *args]
        return super().parse_args(ctx, args)


@click.group("evaluate", cls=Tasks)
def command() -> None:
    """Score an encoder (the default), bar finding, form, patterns or tune families."""
