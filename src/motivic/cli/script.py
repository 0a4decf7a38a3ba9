"""How `motivic`, and scripts such as training/train.py, end on an error."""

from typing import Any

import click

from motivic.errors import MotivicError, UsageError


class Script(click.Command):
    """Turns our errors into one line, with exit status 2 for a wrong call and 1 for the rest."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except MotivicError as error:
            raise click.ClickException(str(error)) from error
