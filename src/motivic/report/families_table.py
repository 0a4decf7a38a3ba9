"""Each tune's family and neighbours, as a table for a spreadsheet."""

import csv
from pathlib import Path

from motivic.output import atomic_path, spreadsheet_text
from motivic.tunes import Families


def save_table(result: Families, path: str | Path) -> Path:
    """One row for each tune."""
    ranks = range(1, max(len(placement.neighbours) for placement in result) + 1)
    header = ["id", "source", "title", "label", "predicted"]
    header += [f"{column}_{rank}" for rank in ranks for column in ("neighbour", "score")]
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(header)
        for each in result:
            texts = each.id, each.tune.source, each.tune.title, each.label or "", each.family or ""
            nearest = [
                cell for other in each.neighbours for cell in (spreadsheet_text(other.id), other.score)
            ]
            writer.writerow([*map(spreadsheet_text, texts), *nearest])
    return Path(path)
