"""Uploads a folder to the Hugging Face Hub.

Only what loading needs goes: no logs, no training state. It goes in one commit, so that a repository never
holds half a model. Nothing that Motivic did not upload is replaced, deleted or made public.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id
from safetensors import SafetensorError, deserialize

from motivic import __version__
from motivic.corpus.folder import MANIFEST_FILE, dataset_files, is_dataset
from motivic.errors import MotivicError, UsageError
from motivic.fetching import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE, hub_client
from motivic.hub.cards import has_stale_results, model_card, read_card
from motivic.models.identity import (
    EXTRACTOR_FILE,
    ONNX_FILE,
    code_files,
    export_fingerprint,
    export_is_current,
    read_config,
)
from motivic.output import scratch_folder

_COMMIT_TITLE = "Upload with Motivic"
_HUBS_OWN_FILE = ".gitattributes"


@dataclass(frozen=True)
class Contents:
    """What an upload holds."""

    kind: str  # "dataset", or a model's `model_type`
    files: dict[str, Path | bytes]  # by their names in the repository

    @property
    def repo_type(self) -> str:
        return "dataset" if self.kind == "dataset" else "model"


def list_contents(folder: Path, card: Path | None = None) -> Contents:
    """Check a model or a data set, and list what to upload. `card` replaces its README.md."""
    card_file = card or folder / CARD_FILE
    if is_dataset(folder):
        kind, names, text = "dataset", dataset_files(folder), read_card(card_file)
        # `load_dataset` finds the files through this list.
        text.data["configs"] = read_card(folder / CARD_FILE).data.get("configs")
        return _contents(kind, folder, names, str(text))
    if not (folder / CONFIG_FILE).is_file():
        raise MotivicError(f"{folder} is neither a saved model nor a Motivic data set")
    kind, names = read_config(folder).get("model_type", ""), [CONFIG_FILE, WEIGHTS_FILE]
    if str(kind).partition("-")[0] not in ("motivic", "symchm"):
        raise MotivicError(f"{folder} is not a Motivic model: its model_type is {kind!r}")
    try:
        deserialize(_require(folder, WEIGHTS_FILE).read_bytes())
    except (OSError, SafetensorError) as error:
        raise MotivicError(
            f"{folder / WEIGHTS_FILE} is damaged or unreadable: save the model again"
        ) from error
    if kind == "symchm":
        return _contents(kind, folder, names, str(read_card(card_file)))
    card_text = str(read_card(card_file)) if card or card_file.exists() else model_card(folder)
    if has_stale_results(card_text, folder):
        raise MotivicError(
            f"{card_file} has the results of other weights or settings: run motivic evaluate --write-card"
        )
    exported = export_is_current(folder) or export_is_current(folder, own_code=True)
    names += (
        [EXTRACTOR_FILE] * (kind == "motivic" or (folder / EXTRACTOR_FILE).is_file())
        + code_files(folder)
        + [ONNX_FILE] * exported
    )
    return _contents(kind, folder, names, card_text)


def check_repo_id(repo_id: str) -> None:
    """Raise `UsageError` unless the Hub would take this name."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise UsageError(f"{repo_id!r} is not a Hub id, which looks like USER/NAME") from error


def publish(contents: Contents, repo_id: str, public: bool = False) -> tuple[str, list[str]]:
    """Upload to a new or empty repository, or to one that holds an earlier upload of the same kind.

    Args:
        contents: From `list_contents`.
        repo_id: USER/NAME, or a name in the token's own account.
        public: Let everyone see the repository. Without it, one that is already public is refused.

    Returns:
        The repository's address, and the files of an earlier upload that were deleted.
    """
    if not get_token():
        raise MotivicError(
            "publishing needs a Hub token with write access: run hf auth login, or set HF_TOKEN"
        )
    try:
        return _upload(hub_client(), contents, repo_id, public)
    except MotivicError:
        raise
    except Exception as error:  # the client raises its own, its HTTP library's and plain ValueErrors
        raise MotivicError(f"could not publish {repo_id}: {_reason(error)}") from error


def _contents(kind: str, folder: Path, names: list[str], card_text: str) -> Contents:
    files = {name: _require(folder, name) for name in names if name != CARD_FILE}
    return Contents(kind, {CARD_FILE: card_text.encode(), **files})


def _require(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise MotivicError(f"{folder} is incomplete: it has no {name}")
    return folder / name


def _upload(hub: HfApi, contents: Contents, repo_id: str, public: bool) -> tuple[str, list[str]]:
    repo_type, earlier, outdated = contents.repo_type, None, []
    try:
        repo_id = hub.create_repo(repo_id, repo_type=repo_type, private=not public).repo_id
    except HfHubHTTPError as refusal:
        # It exists already, or the token may write to it but not create repositories.
        if "/" not in repo_id:
            repo_id = f"{hub.whoami()['name']}/{repo_id}"
        if not hub.repo_exists(repo_id, repo_type=repo_type):
            raise refusal
        earlier = hub.dataset_info(repo_id) if repo_type == "dataset" else hub.model_info(repo_id)
    if earlier:
        if not earlier.private and not public:
            raise MotivicError(f"{repo_id} is already public: add --public to upload to it")
        present = {file.rfilename for file in earlier.siblings or []} - {_HUBS_OWN_FILE}
        ours = _uploaded_files(hub, contents, repo_id, earlier.sha, present)
        # Another's files may stand beside an earlier upload, but not in its way.
        if (
            foreign := (present - ours) & contents.files.keys()
            if ours - {CARD_FILE}
            else present - ours - {"LICENSE"}
        ):
            raise MotivicError(
                f"{repo_id} holds files that are not from an upload of this kind ({_some(sorted(foreign))}):"
                " publish under another name"
            )
        if (
            public
            and earlier.private
            and (hidden := sorted(present - ours) or _other_history(hub, contents, repo_id))
        ):
            raise MotivicError(
                f"{repo_id} is private, and --public would also expose what Motivic did not upload"
                f" ({_some(hidden)}): publish under another name, or make it public on the Hub"
            )
        outdated = sorted(ours - contents.files.keys())
    hub.create_commit(
        repo_id,
        [
            *(CommitOperationAdd(*file) for file in contents.files.items()),
            *map(CommitOperationDelete, outdated),
        ],
        repo_type=repo_type,
        commit_message=f"{_COMMIT_TITLE} {__version__}",
        # The Hub refuses the commit if the repository has changed since it was checked.
        parent_commit=earlier.sha if earlier else None,
    )
    if public and earlier and earlier.private:
        hub.update_repo_settings(repo_id, repo_type=repo_type, private=False)
    return f"{hub.endpoint}/{'datasets/' if repo_type == 'dataset' else ''}{repo_id}", outdated


def _uploaded_files(
    hub: HfApi, contents: Contents, repo_id: str, revision: str | None, present: Collection[str]
) -> set[str]:
    """Those of a revision's files that make up an upload of the same kind."""
    with scratch_folder() as scratch:
        folder = Path(scratch)

        def fetch(name: str) -> bool:
            if name in present:
                hub.hf_hub_download(
                    repo_id, name, repo_type=contents.repo_type, revision=revision, local_dir=folder
                )
            return name in present

        # A damaged manifest or configuration shows nothing to be ours.
        with suppress(MotivicError):
            if contents.kind == "dataset" and fetch(MANIFEST_FILE):
                return {*present} & {*dataset_files(folder)}
            if fetch(CONFIG_FILE) and read_config(folder).get("model_type") == contents.kind:
                names = contents.files.keys() - {ONNX_FILE}
                if fetch(ONNX_FILE) and export_fingerprint(folder / ONNX_FILE):
                    names.add(ONNX_FILE)
                # Another release may have had other modules.
                for name in present:
                    if name == EXTRACTOR_FILE or name.endswith(".py"):
                        fetch(name)
                with suppress(MotivicError):
                    names.update(code_files(folder))
                return {*present} & names
        # The Hub's form for a new repository writes a card with no text.
        return {CARD_FILE} if fetch(CARD_FILE) and not read_card(folder / CARD_FILE).text.strip() else set()


def _other_history(hub: HfApi, contents: Contents, repo_id: str) -> list[str]:
    """The files, in any commit of any branch, tag or pull request, that are no part of an upload."""
    repo_type = contents.repo_type
    try:
        refs = hub.list_repo_refs(repo_id, repo_type=repo_type, include_pull_requests=True)
    except HfHubHTTPError as error:
        if error.response.status_code == 404:  # it has no history
            return []
        raise
    others: dict[str, str] = {}
    trees: dict[str, dict[str, str]] = {}  # for each commit, the hash of each file
    uploaded: set[str] = set()
    for ref in [*refs.branches, *refs.tags, *(refs.pull_requests or []), *refs.converts]:
        before: dict[str, str] = {}
        for commit in reversed(hub.list_repo_commits(repo_id, repo_type=repo_type, revision=ref.ref)):
            if (sha := commit.commit_id) not in trees:
                tree = hub.list_repo_tree(repo_id, repo_type=repo_type, revision=sha, recursive=True)
                trees[sha] = files = {file.path: file.blob_id for file in tree if isinstance(file, RepoFile)}
                if ref in refs.converts:
                    # The Hub's viewer keeps its copy of each split in a folder CONFIG/SPLIT.
                    splits = {name.rsplit("-", 3)[0] for name in uploaded}
                    ours = {name for name in files if str(PurePosixPath(name).parent) in splits}
                else:
                    uploaded |= (ours := _uploaded_files(hub, contents, repo_id, sha, files))
                    # What was written over an upload's file, such as notes on its card, keeps that name.
                    if not commit.title.startswith(_COMMIT_TITLE) and len(ours) > 1:
                        ours -= {name for name in ours if before.get(name, files[name]) != files[name]}
                for name in sorted(files.keys() - ours - {_HUBS_OWN_FILE}):
                    others.setdefault(name, f"{name} in commit {sha[:7]} of {ref.name}")
            before = trees[sha]
    return list(others.values())


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _reason(error: Exception) -> str:
    if not isinstance(error, HfHubHTTPError):
        return " ".join(str(error).split())
    status = error.response.status_code
    advice = (
        "check that your token may write there" if status in (401, 403) else "it is safe to run this again"
    )
    detail = " ".join((error.server_message or error.response.reason_phrase).split())
    return f"the Hub answered {status} ({detail}); {advice}"
