"""motivic publish"""

from pathlib import Path

import click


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
    from motivic.hub.contents import list_contents
    from motivic.hub.publishing import check_repo_id, publish

    check_repo_id(repo_id)
    contents = list_contents(folder, card)
    target = f"{'public' if public else 'private'} {contents.repo_type} repository"
    if dry_run:
        click.echo(f"Would upload to the {target} {repo_id}:")
    else:
        click.echo(f"Uploaded to the {target} {publish(contents, repo_id, public)}:")
    for name, size in contents.sizes().items():
        click.echo(f"{size:>14,} bytes  {name}")
