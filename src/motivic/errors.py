"""The errors that users are meant to read."""

from importlib.util import find_spec


class MotivicError(Exception):
    """Something that the user can put right. The message is one line: the cause, and the way out."""


class UsageError(MotivicError):
    """The call itself is wrong, whatever the input."""


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install when one of `modules`, which come with `extra`, is missing."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MotivicError(
            f"this needs the '{extra}' extra ({', '.join(missing)}): "
            f'install Motivic again with [{extra}] after its path, as in pip install ".[{extra}]"'
        )


def first_line(error: Exception) -> str:
    """Of another library's error, to quote in ours."""
    return str(error).strip().partition("\n")[0]
