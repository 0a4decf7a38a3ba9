"""Finds a model or data set that is named by its folder or by its id on the Hub."""

from pathlib import Path

from motivic.errors import MotivicError, first_line


def local_folder(name: str | Path, patterns: list[str], repo_type: str = "model") -> Path:
    """The folder itself, or one that holds the repository's files that match `patterns`."""
    if Path(name).exists():
        return Path(name)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(str(name), repo_type=repo_type, allow_patterns=patterns))
    except Exception as error:  # the client raises its own, its HTTP library's and plain ValueErrors
        raise MotivicError(
            f"{name}: no such folder, and the Hub did not supply it ({first_line(error)})"
        ) from error
