"""Decides the name of every file that a run writes, so that none is an input or another of its outputs."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from unicodedata import normalize

from motivic.errors import UsageError
from motivic.output import Format
from motivic.reading.sources import split_source

# Leaves room for a tag and an ending within the 255 bytes that file systems allow.
_LONGEST_STEM_BYTES = 200
# Whoever ends a name so expects a file, and would not look for a folder. "v1.2" has no ending.
_ENDING = re.compile(r"\.[a-z][a-z0-9]*", re.IGNORECASE)


def names_a_file(out: str | Path) -> bool:
    """Whether `out` is a file or is named like one. A slash at its end makes it a folder."""
    path = Path(out)
    has_ending = _ENDING.fullmatch(path.suffix) and not str(out).endswith(("/", os.sep))
    return not path.is_dir() and bool(has_ending or path.exists())


class Destinations:
    """The outputs of one run.

    Args:
        music: The files of its pieces.
        others: Whatever else it reads, such as beats and labels. None is an option that was not given.
    """

    def __init__(self, music: Iterable[str | Path], *others: str | Path | None) -> None:
        self._music = list(map(str, music))
        self._inputs = {_identity(split_source(file)[0]) for file in [*self._music, *filter(None, others)]}

    def file(self, out: str | Path, format: Format) -> Path:
        """A file that the user named. It is checked now, so that a long run does not end in a refusal."""
        path = Path(out)
        if _identity(path) in self._inputs:
            raise UsageError(f"{out} is an input, and would be overwritten: choose another name")
        if path.suffix.lower() not in format.endings:
            raise UsageError(f"{out}: the name of {format.name} ends in {format.endings[0]}")
        if format.mark:
            format.check_replaceable(path)
        return path

    def folder(self, out: str | Path | None) -> Path:
        """A folder that the user named, or else the current one."""
        if out and names_a_file(out):
            raise UsageError(f"{out} is a file's name: give a folder, with a slash at its end if it is new")
        return Path(out or ".")

    def for_each_piece(self, out: str | Path | None, format: Format, tag: str) -> Callable[[str], Path]:
        """A function from a piece's source to its output: the file `out`, or one in the folder `out`."""
        if not (out and names_a_file(out)):
            return self.in_folder(out, tag + format.endings[0])
        if len(self._music) > 1:
            raise UsageError(f"{out} names one file, but there are {len(self._music)} inputs: give a folder")
        path = self.file(out, format)

        def path_for(source: str) -> Path:
            number = None if source in self._music else split_source(source)[1]
            return path.with_stem(f"{path.stem}-{number}") if number and number > 1 else path

        return path_for

    def in_folder(self, out: str | Path | None, ending: str) -> Callable[[str], Path]:
        """A function from a piece's source to STEM + `ending` in the folder `out`.

        The names depend on the inputs alone, so that machines which share a run agree on them.
        """
        folder, taken, stems = self.folder(out), set(self._inputs), {}

        def is_free(stem: str) -> bool:
            return _identity(folder / f"{stem}{ending}") not in taken

        for source in self._music:
            stems[source] = next(filter(is_free, _stems(source)))
            taken.add(_identity(folder / f"{stems[source]}{ending}"))

        def path_for(source: str) -> Path:
            if not (stem := stems.get(source)):
                file, number = split_source(source)
                stem = next(filter(is_free, (f"{stems[file]}{'#' * n or '-'}{number}" for n in count())))
            return folder / f"{stem}{ending}"

        return path_for


def _stems(source: str) -> Iterator[str]:
    """Best first: for "b/song.mid", "song", then "b-song", "b-song-2" and so on."""
    file, piece = split_source(source)
    yield (stem := _shortened(Path(file).stem) + (f"-{piece}" if piece else ""))
    yield (stem := _shortened(f"{Path(file).resolve().parent.name}-{stem}"))
    yield from (f"{stem}-{number}" for number in count(2))


def _shortened(stem: str) -> str:
    while len(os.fsencode(stem)) > _LONGEST_STEM_BYTES:
        stem = stem[:-1]
    return stem


def _identity(path: str | Path) -> str:
    """Equal for paths that are one file on any system: some ignore case, and how accents are encoded."""
    return normalize("NFC", os.path.realpath(path)).casefold()
