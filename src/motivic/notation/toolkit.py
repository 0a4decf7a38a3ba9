"""Runs Verovio, which sets music in lines of any length.

This file is also a script, and so imports nothing of Motivic's. A user's own document is engraved by it in a
process apart, because an odd one can make Verovio crash or never finish.
"""

import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

_MOST_SECONDS = 120
_ENDS = [f"{kind}@{end}" for kind in ("slur", "tie", "lv", "gliss") for end in ("startid", "endid")]
_ON_STAFF = (
    "note", "chord", "rest", "arpeg", "beamSpan", "bracketSpan", "breath", "caesura", "dir", "dynam",
    "fermata", "fing", "hairpin", "harm", "mordent", "octave", "pedal", "trill", "turn",
)  # fmt: skip
_OPTIONS = {
    "breaks": "none",
    "condense": "none",
    "expandNever": True,
    "header": "none",
    "footer": "none",
    "dynamSingleGlyphs": True,
    "smuflTextFont": "none",
    "svgFormatRaw": True,
    "svgRemoveXlink": True,
    "svgAdditionalAttribute": [
        *("measure@left", "measure@right", "note@pname", "note@oct", "mordent@startid", "turn@startid"),
        *(f"{kind}@staff" for kind in _ON_STAFF),
        *_ENDS,
    ],
    "spacingLinear": 0.36,
    "spacingNonLinear": 0.54,
}
_this_thread = threading.local()


class NotEngravedError(Exception):
    """A document could not be drawn, or not be matched with the notes that were read from it."""


class Rendering(NamedTuple):
    svgs: list[str]  # one for each line
    timemap: list[dict[str, Any]]  # when each measure and note starts; not of MusicXML, whose ids say so


def font_folder() -> Path:
    return Path(str(files("verovio") / "data"))


def render(text: str, format_: str = "musicxml", lines: Sequence[tuple[int, int]] = ()) -> Rendering:
    """Engrave a document that Motivic wrote.

    Args:
        text: The document.
        format_: Verovio's name for its format.
        lines: For each, the index of its first measure and of the one after its last. By default, one.
    """
    toolkit = _toolkit()
    toolkit.setInputFrom(format_)
    toolkit.loadData(text)
    timemap = [] if format_ == "musicxml" else toolkit.renderToTimemap({"includeMeasures": True})
    if len(lines) < 2:
        return Rendering([toolkit.renderToSVG(1)], timemap)
    svgs = []
    for start, stop in lines:
        toolkit.select({"measureRange": f"{start + 1}-{'end' if stop == lines[-1][1] else stop}"})
        toolkit.redoLayout()
        svgs.append(toolkit.renderToSVG(1))
    toolkit.select({})
    return Rendering(svgs, timemap)


def render_apart(text: str, format_: str, lines: Sequence[tuple[int, int]]) -> Rendering:
    """Likewise for a user's document. Raises NotEngravedError if Verovio fails."""
    command, data = [sys.executable, "-P", __file__], json.dumps([text, format_, lines]).encode()
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=_MOST_SECONDS, check=True)
        return Rendering(*json.loads(done.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, OSError, ValueError, IndexError) as error:
        raise NotEngravedError("Verovio failed") from error


def _toolkit() -> Any:
    """Threads cannot share a toolkit, and only the one that imported Verovio knows where its fonts are."""
    if not hasattr(_this_thread, "toolkit"):
        import verovio

        verovio.enableLog(verovio.LOG_OFF)
        toolkit = verovio.toolkit(False)
        toolkit.setResourcePath(str(font_folder()))
        toolkit.setOptions(_OPTIONS)
        _this_thread.toolkit = toolkit
    return _this_thread.toolkit


if __name__ == "__main__":
    print(f"\n{json.dumps(render(*json.load(sys.stdin)))}")
