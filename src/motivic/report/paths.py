"""Names the files that a run writes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from unicodedata import normalize

from motivic.errors import UsageError
from motivic.reading import find_files
from motivic.reading.sources import split_source

# Leaves room for a suffix within the 255 bytes that file systems allow.
LONGEST_STEM_BYTES = 200
# Whoever ends a name so expects a file, and would not look for a folder.
FILE_ENDINGS = re.compile(r"\.(html?|jsonl?|[ct]sv|txt|xlsx?|midi?|png|svg|jpe?g|pdf|parquet)", re.IGNORECASE)


def report_paths(
    inputs: Iterable[str | Path], out: str | Path | None = None, suffix: str = ".motifs.html"
) -> Callable[[str], Path]:
    """A function from a piece's source to its output, STEM + `suffix` in the folder `out` or the current one.

    It never gives a path twice, nor that of a file among `inputs` (files or folders).
    An `out` that ends as `suffix` does, such as "report.html", names the file itself, for one input.
    """
    files = find_files(inputs)
    taken = {_identity(Path(split_source(file)[0])) for file in files}
    target = Path(out or ".")
    extension = "." + suffix.rpartition(".")[2]
    names_file = (
        target.suffix.lower() in (extension, extension.replace("html", "htm")) and not target.is_dir()
    )
    if out and not target.is_dir():
        check_not_input(target, files)
        if names_file and len(files) > 1:
            raise UsageError(f"{out} names one file, but there are {len(files)} inputs: give a folder")
        if not names_file:
            check_folder_name(
                target,
                f"give a folder, or a name that ends in {extension}"
                if FILE_ENDINGS.fullmatch(extension)
                else "give a folder",
            )

    def path_for(source: str) -> Path:
        if names_file:
            choices = (target.with_stem(stem) for stem in _numbered(target.stem))
        else:
            choices = (target / f"{stem}{suffix}" for stem in _stems(source))
        path = next(choice for choice in choices if _identity(choice) not in taken)
        taken.add(_identity(path))
        return path

    return path_for


def check_folder_name(out: Path, advice: str) -> None:
    if not out.is_dir() and (out.exists() or FILE_ENDINGS.fullmatch(out.suffix)):
        raise UsageError(f"{out} is a file's name: {advice}")


def check_not_input(out: Path, inputs: Iterable[str | Path]) -> None:
    if _identity(out) in {_identity(Path(split_source(file)[0])) for file in inputs}:
        raise UsageError(f"{out} is an input, and would be overwritten: choose another name")


def _stems(source: str) -> Iterator[str]:
    """Best first: for "b/song.mid", "song", then "b-song", "b-song-2" and so on."""
    file, piece = split_source(source)
    path = Path(file)
    stem = _shortened(path.stem) + (f"-{piece}" if piece else "")
    yield stem
    yield from _numbered(_shortened(f"{path.resolve().parent.name}-{stem}"))


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def _shortened(stem: str) -> str:
    while len(os.fsencode(stem)) > LONGEST_STEM_BYTES:
        stem = stem[:-1]
    return stem


def _identity(path: Path) -> str:
    """Equal for paths that are one file on any system: some ignore case, and how accents are encoded."""
    return normalize("NFC", os.path.realpath(path)).casefold()
