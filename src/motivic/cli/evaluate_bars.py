"""motivic evaluate bars"""

from pathlib import Path

import click

from motivic.cli.script import say
from motivic.errors import MotivicError, UsageError
from motivic.text import aligned

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("bars")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--pop909", type=_FOLDER, help="Score the songs in this folder.")
@click.option(
    "--phrases",
    type=click.Path(exists=True, path_type=Path),
    help="POP909's phrases, for songs 001-100 against bars aligned by hand: their data set, or a CSV file. "
    "Without it, songs 810-909 are scored against their beat_midi.txt.",
)
@click.option("--asap", type=_FOLDER, help="Score the performances in this folder against their downbeats.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per form.")
def command(
    paths: tuple[Path, ...], pop909: Path | None, phrases: Path | None, asap: Path | None, as_json: bool
) -> None:
    """Score bar finding on POP909, on ASAP, or on the pieces under PATHS, whose own bars are taken as right.

    Each piece under PATHS is saved as MIDI in several forms, such as without its signature, and its bars are
    found again.
    """
    import json
    from dataclasses import asdict

    from motivic.evaluation import barlines_data as data
    from motivic.evaluation.barlines import AS_PUBLISHED, POP909_FORMS, SCORE_FORMS, score_forms

    is_data_set = phrases is not None and phrases.is_dir()
    if sum(map(bool, (paths, pop909 or is_data_set, asap))) != 1 or (phrases and not (pop909 or is_data_set)):
        raise UsageError("give one of PATHS, --phrases DIR, --pop909 DIR and --asap DIR")
    if phrases and is_data_set:
        scores = score_forms(data.phrase_references(phrases), POP909_FORMS)
    elif pop909:
        songs = (
            data.pop909_references(pop909, phrases) if phrases else data.pop909_beat_file_references(pop909)
        )
        scores = score_forms(songs, POP909_FORMS)
    elif asap:
        scores = score_forms(data.asap_references(asap), AS_PUBLISHED)
    else:
        scores = score_forms(data.notated_references(paths), SCORE_FORMS)
    if not scores:
        raise MotivicError("found no readable piece with known barlines")
    if as_json:
        say("\n".join(json.dumps(asdict(score)) for score in scores))
        return
    f1, share = "{:.3f} ({:.3f}-{:.3f})".format, "{:.1%} ({:.1%}-{:.1%})".format
    rows = [["Form", "Pieces", "Refused", "F1 (95% interval)", "All bars right", "Sure", "F1 when sure"]]
    for score in scores:
        figures = (
            f1(*score.f1),
            share(*score.kept),
            f"{score.sure[0]:.0%}",
            f1(*score.sure_f1) if score.sure_f1 else "",
        )
        rows.append([score.form, str(score.pieces), str(score.refused), *figures])
    say("\n".join(aligned(rows)))
