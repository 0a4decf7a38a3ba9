"""motivic publish"""

from pathlib import Path

import click

from motivic.cli.script import say


@click.command("publish")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("repo_id", metavar="USER/NAME")
@click.option(
    "--card",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Upload this card, not the folder's README.md.",
)
@click.option("--public/--private", default=False, show_default=True, help="Who can see the repository.")
@click.option("--dry-run", is_flag=True, help="List what would be uploaded, and send nothing.")
def command(folder: Path, repo_id: str, card: Path | None, public: bool, dry_run: bool) -> None:
    """Upload a saved model or a data set, with its card, to the Hugging Face Hub."""
    from motivic.hub.publishing import check_repo_id, list_contents, publish

    check_repo_id(repo_id)
    contents, deleted = list_contents(folder, card), list[str]()
    target = f"{'public' if public else 'private'} {contents.repo_type} repository"
    if dry_run:
        say(f"Would upload to the {target} {repo_id}:")
    else:
        url, deleted = publish(contents, repo_id, public)
        say(f"Uploaded to the {target} {url}:")
    for name, file in contents.files.items():
        say(f"{len(file) if isinstance(file, bytes) else file.stat().st_size:>14,} bytes  {name}")
    for name in deleted:
        say(f"{'deleted':>20}  {name}")
