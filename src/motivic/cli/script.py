"""For scripts outside the package, such as training/train.py."""

from typing import Any

import click

from motivic.errors import MotivicError, UsageError


class Script(click.Command):
    """Turns our errors into one line, with the exit status that `motivic` gives them."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except MotivicError as error:
            raise click.ClickException(str(error)) from error
