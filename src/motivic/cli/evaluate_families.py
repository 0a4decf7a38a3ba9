"""motivic evaluate families"""

import click

from motivic.cli.families import method_option
from motivic.cli.script import say


@click.command("families")
@click.option(
    "--data", required=True, metavar="DIR|ID", help="The set that dataset_builders/mtc_ann.py wrote."
)
@click.option("--config", type=click.Choice(["mtc-ann", "mtc-fs-inst"]), default="mtc-ann", show_default=True)
@method_option
@click.option("--books", is_flag=True, help="Score small books drawn from the set, and varied dance tunes.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per row.")
def command(data: str, config: str, method: str, books: bool, as_json: bool) -> None:
    """Score tune families: neighbours, clusters and the placing of strangers, with 95% intervals."""
    import json
    from dataclasses import asdict

    from motivic.evaluation.families import score_families
    from motivic.text import aligned

    rows = score_families(data, config, method, books)
    if as_json:
        for row in rows:
            say(json.dumps({"config": config, "method": method} | asdict(row)))
        return
    shares, indexes = "{:.1%} ({:.1%}-{:.1%})".format, "{:.3f} ({:.3f}-{:.3f})".format
    neighbours = [["Type", "Tunes", "Families", "Accuracy", "Across recordings", "MAP"]]
    groups = [["Type", "ARI of clusters", "Strangers placed", "Members placed"]]
    for row in rows:
        accuracies = shares(*row.accuracy), shares(*row.accuracy_across_recordings)
        sizes = str(row.tunes), str(row.families)
        neighbours.append([row.type, *sizes, *accuracies, indexes(*row.mean_average_precision)])
        placed = shares(*row.strangers_placed), shares(*row.members_placed)
        groups.append([row.type, indexes(*row.adjusted_rand_index), *placed])
    say("\n".join([*aligned(neighbours), "", *aligned(groups)]))
