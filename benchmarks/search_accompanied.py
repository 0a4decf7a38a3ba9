"""Whether a few typed notes of a line are found once it shares a part with other music, and at what price.

The tracks of each piece in MUSIC are merged into one part, and all the pieces are indexed. Each query is cut
from a random place in one of the merged tracks. It is found if a literal hit starts with its first note or
shares a note with it. Literal hits in the other pieces are mostly chance, and are counted per 1,000 notes.
"""

import tempfile
from collections import defaultdict

import click
import numpy as np
from search_figures import random_line, typed_forms

import motivic
from motivic.evaluation.intervals import bootstrap_interval
from motivic.music.notes import TICKS_PER_QUARTER
from motivic.song import open_song

LONG_REST = 2 * TICKS_PER_QUARTER


@click.command(help=__doc__)
@click.argument("music", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
@click.option("--melody", help="Take the queries from this track alone.")
@click.option("--accompaniment", multiple=True, help="Merge only this track with --melody.")
@click.option("--notes", default=6, show_default=True, help="The length of a query.")
@click.option("--count", default=300, show_default=True, help="How many places to take queries from.")
@click.option("--no-index", is_flag=True, help="Search each query's own piece, and one other, as files.")
def main(
    music: tuple[str, ...],
    melody: str | None,
    accompaniment: tuple[str, ...],
    notes: int,
    count: int,
    no_index: bool,
) -> None:
    random, rows = np.random.default_rng(0), defaultdict(list)
    apart = [open_song(file) for file in music]
    merged = [
        open_song(
            song, tracks=[melody, *accompaniment] if accompaniment else [t.number for t in song.piece.tracks]
        )
        for song in apart
    ]
    with tempfile.TemporaryDirectory() as index:
        if not no_index:
            motivic.index(merged, index)
        for number in np.arange(count) % len(music):
            song, own = apart[number], merged[number]
            names = [part.name.lower() for part in song.parts]
            part = names.index(melody.lower()) if melody else random.integers(len(names))
            if (line := random_line(song, part, notes, random)) is None:
                continue
            true_notes = {(round(onset, 2), pitch) for onset, _, pitch, _ in song.notes[line].tolist()}
            has_rest = (song.ticks[line[1:], 0] - song.ticks[line[:-1], 1]).max() > LONG_REST
            searched = [own, merged[number - 1]] if no_index else merged
            other_notes = sum(len(other.notes) for other in searched if other is not own)
            for form, figure in typed_forms(song, line, random.integers(-6, 6)):
                hits = motivic.search(searched if no_index else index, figure=figure, workers=1)
                literal = [hit for hit in hits if hit.relation.is_literal]
                at_home = [own.notes[hit.notes] for hit in literal if hit.source == own.piece.source]
                is_found = any(
                    round(heard[0, 0], 2) == min(true_notes)[0]
                    or not true_notes.isdisjoint((round(note[0], 2), note[2]) for note in heard.tolist())
                    for heard in at_home
                )
                rows[form].append(
                    (number, is_found, has_rest, 1000 * (len(literal) - len(at_home)) / other_notes)
                )
    for form, outcomes in rows.items():
        pieces, found, rests, chance = np.transpose(outcomes)
        share, low, high = bootstrap_interval([found[pieces == piece].mean() for piece in np.unique(pieces)])
        print(
            f"{form}: found {share:.1%} ({low:.1%} to {high:.1%}) of {len(found)}; "
            f"{found[rests == 0].mean():.1%} of those without a rest of over two quarters; "
            f"hits elsewhere: median {np.median(chance):.2f}, mean {chance.mean():.2f}"
        )


if __name__ == "__main__":
    main()
