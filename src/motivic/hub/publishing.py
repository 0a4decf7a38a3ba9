"""Uploads to the Hugging Face Hub in one commit, so that a repository never holds half a model."""

from fnmatch import fnmatch

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from motivic import __version__
from motivic.encoder.runtime import ONNX_FILE
from motivic.errors import MotivicError, UsageError
from motivic.hub.contents import Contents

# What an earlier upload may have left that would contradict this one. Other files in the repository stay.
OUTDATED = (ONNX_FILE, "*/*-00000-of-00001.parquet")


def check_repo_id(repo_id: str) -> None:
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise UsageError(f"{repo_id!r} is not a Hub id, which looks like USER/NAME") from error


def publish(contents: Contents, repo_id: str, public: bool = False) -> str:
    """Upload `contents`, and return the repository's address. It is private unless `public` is set."""
    check_repo_id(repo_id)
    if not get_token():
        raise MotivicError(
            "publishing needs a Hub token with write access: run hf auth login, or set HF_TOKEN"
        )
    try:
        return _upload(HfApi(), contents, repo_id, public)
    except MotivicError:
        raise
    except Exception as error:  # the client raises its own, its HTTP library's and plain ValueErrors
        raise MotivicError(f"could not publish {repo_id}: {_reason(error)}") from error


def _upload(hub: HfApi, contents: Contents, repo_id: str, public: bool) -> str:
    repo_type = contents.repo_type
    earlier = None
    try:
        repo_id = hub.create_repo(repo_id, repo_type=repo_type, private=not public).repo_id
    except HfHubHTTPError as refusal:
        # It exists already, or the token may write to it but not create repositories.
        if "/" not in repo_id:
            repo_id = f"{hub.whoami()['name']}/{repo_id}"
        if not hub.repo_exists(repo_id, repo_type=repo_type):
            raise refusal
        earlier = hub.dataset_info(repo_id) if repo_type == "dataset" else hub.model_info(repo_id)
        if not earlier.private and not public:
            raise MotivicError(f"{repo_id} is already public: add --public to upload to it") from None

    present = [file.rfilename for file in earlier.siblings or []] if earlier else []
    outdated = [
        name for name in present if name not in contents.files and any(fnmatch(name, p) for p in OUTDATED)
    ]
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationAdd(name, file) for name, file in contents.files.items()),
        *(CommitOperationDelete(name) for name in outdated),
    ]
    hub.create_commit(
        repo_id, operations, repo_type=repo_type, commit_message=f"Upload with Motivic {__version__}"
    )
    if public and earlier and earlier.private:
        hub.update_repo_settings(repo_id, repo_type=repo_type, private=False)
    return f"{hub.endpoint}/{'datasets/' if repo_type == 'dataset' else ''}{repo_id}"


def _reason(error: Exception) -> str:
    if not isinstance(error, HfHubHTTPError):
        return " ".join(str(error).split())
    status = error.response.status_code
    advice = (
        "check that your token may write there" if status in (401, 403) else "it is safe to run this again"
    )
    detail = " ".join((error.server_message or error.response.reason_phrase).split())
    return f"the Hub answered {status} ({detail}); {advice}"
