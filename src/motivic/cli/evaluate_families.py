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
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per row.")
def command(data: str, config: str, method: str, as_json: bool) -> None:
    """Score tune families: leave-one-out accuracy and mean average precision, with 95% intervals."""
    import json
    from dataclasses import asdict

    from motivic.evaluation.families import score_families

    rows = score_families(data, config, method)
    if as_json:
        for row in rows:
            say(json.dumps({"config": config, "method": method} | asdict(row)))
        return
    say(f"{'Type':14}{'Tunes':>6}{'Families':>10}  {'Accuracy':24}{'Across recordings':24}MAP")
    for row in rows:
        accuracies = "".join(
            "{:.1%} ({:.1%}-{:.1%})".format(*each).ljust(24)
            for each in (row.accuracy, row.accuracy_across_recordings)
        )
        precision = "{:.3f} ({:.3f}-{:.3f})".format(*row.mean_average_precision)
        say(f"{row.type:14}{row.tunes:6}{row.families:10}  {accuracies}{precision}")
