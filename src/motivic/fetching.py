"""Finds a model or data set by its folder or its Hub id. The Hub is reached only through `hub_client`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from motivic.errors import MotivicError, first_line

if TYPE_CHECKING:
    from huggingface_hub import HfApi

# The files that a repository on the Hub has, whatever it holds.
CARD_FILE, CONFIG_FILE, WEIGHTS_FILE = "README.md", "config.json", "model.safetensors"

_HUB_ID = re.compile(r"(?P<repo>(?P<user>\w[\w-]*)/\w[\w.-]*)(@(?P<revision>\S+))?", re.ASCII)
# Anyone can own these names on the Hub, but whoever types them means a folder.
_USUAL_FOLDER = re.compile(
    r"(data|dataset|run|model|encoder|checkpoint|ckpt|weight|out|output|result|experiment|build|src|tmp)s?",
    re.I,
)


def is_hub_id(name: str | Path) -> bool:
    """Whether `name` is USER/NAME@REVISION, or a USER/NAME whose USER cannot be meant as a folder."""
    match = _HUB_ID.fullmatch(name) if isinstance(name, str) else None
    if not match or Path(name).exists():
        return False
    return bool(match["revision"]) or not (
        Path(match["user"]).is_dir() or _USUAL_FOLDER.fullmatch(match["user"])
    )


def local_folder(name: str | Path, patterns: list[str], repo_type: str = "model") -> Path:
    """Find a folder, or fetch one from the Hub and say so on standard error.

    Args:
        name: A folder, or a Hub id with an optional "@" and branch, tag or commit.
        patterns: Globs for the files to fetch.
        repo_type: "model" or "dataset".

    Returns:
        The folder. A fetched one lies in the Hub's cache, and is named after its commit.
    """
    if not is_hub_id(name):
        if (folder := Path(name).expanduser()).exists():
            return folder
        hint = f" (for the Hub's {repo_type} of that name, write {name}@main)"
        raise MotivicError(f"{name}: no such folder{hint if _HUB_ID.fullmatch(str(name)) else ''}")
    hub, (repo_id, _, revision) = hub_client(), str(name).partition("@")
    print(f"Fetching the {repo_type} {name} from {hub.endpoint}: {', '.join(patterns)}", file=sys.stderr)
    try:
        return Path(
            hub.snapshot_download(
                repo_id, repo_type=repo_type, revision=revision or None, allow_patterns=patterns
            )
        )
    except Exception as error:  # the client raises its own, its HTTP library's and plain ValueErrors
        raise MotivicError(
            f"{name}: no such folder, and the Hub did not supply it ({first_line(error)})"
        ) from error


def hub_client() -> "HfApi":
    """The Hub's client, with its telemetry off even if it was imported before Motivic."""
    from huggingface_hub import HfApi, constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    return HfApi()
