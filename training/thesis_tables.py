"""Lays out the results of thesis.py: tables.md, tables.json and a precision-recall plot for each table."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from motivic.evaluation.retrieval import KS, Retrieval
from motivic.output import atomic_path

TABLES: dict[str, Any] = yaml.safe_load((Path(__file__).parent / "thesis_published.yaml").read_bytes())
BASELINE = "interval-roll"
COLUMNS = {
    f"{measure}@{k}": f"{short}@{k}"
    for k in KS
    for measure, short in (("precision", "P"), ("recall", "R"), ("f1", "F1"))
}
CURVE_POINTS = 120

Figures = dict[str, Any]
FiguresByRun = dict[str, dict[str, Figures]]  # by run, then by the set that it was scored on


def summarise(retrieval: Retrieval) -> Figures:
    ks = np.unique(np.geomspace(1, len(retrieval.precision), CURVE_POINTS).round().astype(int))
    return {
        "means": retrieval.means(),
        "intervals": {measure: retrieval.interval(measure)[1:] for measure in ("precision@5", "f1@20")},
        "curve": {
            "k": ks.tolist(),
            "precision": retrieval.precision[ks - 1].round(5).tolist(),
            "recall": retrieval.recall[ks - 1].round(5).tolist(),
        },
    }


def write_tables(figures: FiguresByRun, size: str, out: Path) -> None:
    """Rows whose run has not ended are left out."""
    tables = {number: _rows(table, figures) for number, table in TABLES.items()}
    lines = [
        "# The experiments of Wu (2023), rerun",
        "",
        f"Size: {size}. Figures are per cent, on songs 001-020, from each run's last weights.",
        "Brackets hold 95% intervals, by bootstrap over songs. Area is under the precision-recall curve.",
    ]
    for number, rows in tables.items():
        lines += ["", f"## Table {number}: {TABLES[number]['title']}", ""]
        lines += [_line(["Method", *COLUMNS.values(), "Area"]), _line(["---"] + ["--:"] * (len(COLUMNS) + 1))]
        for method, row in rows.items():
            lines.append(_line([f"**{method}**", *(_cell(row, column) for column in [*COLUMNS, "pr_auc"])]))
            lines.append(
                _line(["published", *(f"{100 * each:.1f}" for each in row["published"].values()), ""])
            )
        lines += ["", f"![Precision against recall](table-{number}.png)"]
    content = json.dumps({"format_version": 1, "size": size, "tables": tables})
    for name, text in (("tables.md", "\n".join(lines)), ("tables.json", content)):
        with atomic_path(out / name) as partial:
            partial.write_text(text + "\n", encoding="utf-8")


def write_plots(figures: FiguresByRun, out: Path) -> None:
    from matplotlib.figure import Figure

    for number, table in TABLES.items():
        figure = Figure(figsize=(6, 4.2), layout="constrained")
        title = f"Table {number}: {table['title']}"
        axes = figure.add_subplot(title=title, xlabel="Recall", ylabel="Precision", xlim=(0, 1))
        for method, row in _rows(table, figures).items():
            label = f"{method} (area {100 * row['means']['pr_auc']:.1f})"
            (line,) = axes.plot(row["curve"]["recall"], row["curve"]["precision"], label=label)
            published = (
                [row["published"][f"{measure}@{k}"] for k in KS] for measure in ("recall", "precision")
            )
            axes.plot(*published, "o", color=line.get_color(), fillstyle="none")
        axes.plot([], [], "o", color="black", fillstyle="none", label="Published, K = 5 to 100")
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
        with atomic_path(out / f"table-{number}.png") as partial:
            figure.savefig(partial, dpi=110)


def _rows(table: dict[str, Any], figures: FiguresByRun) -> dict[str, Figures]:
    return {
        method: figures[row["run"]][table["data"]]
        | {
            "published": {
                key: round(each / 100, 3) for key, each in zip(COLUMNS, row["published"], strict=True)
            }
        }
        for method, row in table["rows"].items()
        if row["run"] in figures
    }


def _cell(row: Figures, column: str) -> str:
    mean = f"{100 * row['means'][column]:.1f}"
    if column not in row["intervals"]:
        return mean
    low, high = row["intervals"][column]
    return f"{mean} [{100 * low:.1f}, {100 * high:.1f}]"


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
