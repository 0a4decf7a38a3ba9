"""One Python call, timed in a fresh process: `timed_call.py NAME PATH MOST_REPEATS [ARGUMENT]`.

Nothing slow is imported up here, so that the first call pays for its own imports.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ENOUGH_SECONDS = 0.5
THESIS_BATCH = 64
FIGURE = "C5 D5 E5 G5 E5 D5"

# A call returns how many bars or songs it did, where a rate is wanted.
Call = Callable[[], Any]


def api(name: str, path: str, argument: str | None) -> Call:
    import motivic

    tracks = [argument] if argument else []
    return {
        "inspect": lambda: motivic.load_song(path),
        "analyze": lambda: motivic.analyze(path),
        "analyze and page": lambda: motivic.analyze(path).to_html(),
        "embed": lambda: motivic.embed(path, tracks=tracks).bar_count,
        "index": lambda: motivic.index(path, tempfile.mkdtemp(dir=".")),
        "search": lambda: motivic.search(argument, path, "5-8"),
        "search --figure": lambda: motivic.search(path, figure=FIGURE),
        "patterns motif": lambda: motivic.patterns(path, "motif"),
        "patterns theme": lambda: motivic.patterns(path, "theme"),
        "families": lambda: motivic.families(path),
    }[name]


def auto_classes(path: str, track: str | None) -> Call:
    import torch
    from transformers import AutoFeatureExtractor, AutoModel

    import motivic

    extractor = AutoFeatureExtractor.from_pretrained(motivic.DEFAULT_MODEL, trust_remote_code=True)
    model = AutoModel.from_pretrained(motivic.DEFAULT_MODEL, trust_remote_code=True)
    tracks = [track] if track else []

    @torch.inference_mode()
    def call() -> int:
        inputs = (extractor(file, tracks=tracks, return_tensors="pt") for file in _files(path))
        return sum(len(model(**each).pooler_output) for each in inputs)

    return call


def bar_finding(path: str, _: None) -> Call:
    """A piece that is refused counts too, since its bars were sought."""
    from motivic.reading import read_pieces
    from motivic.song import Song

    pieces = [piece for file in _files(path) for piece in read_pieces(file)]
    return lambda: len([Song(piece, []).has_bars for piece in pieces])


def layer(path: str, name: str) -> Call:
    """One layer of the analysis by itself, from a song that has its bars and its vectors."""
    from motivic import load_song
    from motivic.encoder.runtime import load_encoder
    from motivic.layers.form import find_form
    from motivic.layers.motifs import embed_parts, find_motifs
    from motivic.layers.patterns import find_patterns
    from motivic.song import Song

    loaded, encoder = load_song(path), load_encoder()
    vectors = embed_parts(loaded, encoder)
    find = {
        "vectors": lambda song: embed_parts(song, encoder),
        "form": lambda song: find_form(song, vectors),
        "patterns": find_patterns,
        "motifs": lambda song: find_motifs(song, encoder, vectors=vectors),
    }[name]
    # A new song each time, since a song keeps what it has worked out.
    return lambda: find(Song(loaded.piece, loaded.parts, loaded.grid))


def bare_encoder(path: str, track: str) -> Call:
    """Bars with notes only, since silent ones would flatter the rate."""
    import numpy as np

    from motivic import load_song
    from motivic.bars import Bars, cut_bars
    from motivic.encoder.runtime import load_encoder

    songs = [load_song(file, tracks=[track]) for file in _files(path)]
    parts = [cut_bars(song.parts[0].notes, song.grid) for song in songs]
    notes, counts, quarters = (
        np.concatenate([getattr(part, field) for part in parts])
        for field in ("notes", "note_counts", "quarters")
    )
    bars = Bars(notes, np.append(0, counts[counts > 0].cumsum()), quarters[counts > 0])
    encoder = load_encoder()
    return lambda: len(encoder.embed(bars))


def thesis(path: str, track: str, with_reading: bool) -> Call:
    """The usual research path: pretty_midi's rolls, at the file's own barlines, into Wu's transformer.

    The weights are random, which costs the same.
    """
    import numpy as np
    import pretty_midi
    import torch

    from motivic import MotifConfig
    from motivic.models.bar_encoder.thesis_network import LOWEST_PITCH, PITCHES, STEPS, ThesisNetwork

    network = ThesisNetwork(MotifConfig(network="thesis")).eval()

    def rolls_of(file: Path) -> np.ndarray:
        midi = pretty_midi.PrettyMIDI(str(file))
        edges = midi.get_downbeats()
        times = np.linspace(edges[:-1], edges[1:], STEPS, endpoint=False, axis=1).ravel()
        roll = next(each for each in midi.instruments if each.name == track).get_piano_roll(times=times)
        return (roll[LOWEST_PITCH : LOWEST_PITCH + PITCHES] > 0).T.reshape(-1, STEPS, PITCHES)

    def read() -> torch.Tensor:
        return torch.from_numpy(np.concatenate([rolls_of(file) for file in _files(path)])).float()

    def layers(rolls: torch.Tensor) -> torch.Tensor:
        # The network's own forward starts from notes, and would draw the rolls again.
        hidden = network.embedding(rolls) * network.embedding.out_features**0.5 + network.positions
        return network.projection(torch.nn.Sequential(*network.layers)(hidden).mean(1))

    @torch.inference_mode()
    def forward(rolls: torch.Tensor) -> int:
        return sum(len(layers(batch)) for batch in rolls.split(THESIS_BATCH))

    return (lambda: forward(read())) if with_reading else partial(forward, read())


def _files(path: str) -> list[Path]:
    return sorted(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]


OTHER_CALLS = {
    "auto": auto_classes,
    "bar finding": bar_finding,
    "layer": layer,
    "encoder": bare_encoder,
    "research path": partial(thesis, with_reading=True),
    "thesis forward": partial(thesis, with_reading=False),
}


def main(name: str, path: str, most_repeats: str, argument: str | None = None) -> None:
    start = time.perf_counter()
    call = OTHER_CALLS.get(name, partial(api, name))(path, argument)
    count = call()
    cold = time.perf_counter() - start
    repeats: list[float] = []
    while len(repeats) < int(most_repeats) and sum(repeats) < ENOUGH_SECONDS:
        start = time.perf_counter()
        call()
        repeats.append(time.perf_counter() - start)
    warm = statistics.median(repeats) if repeats else None
    print(json.dumps({"cold": cold, "warm": warm, "count": count if isinstance(count, int) else None}))


if __name__ == "__main__":
    main(*sys.argv[1:])
