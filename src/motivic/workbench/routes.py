"""What the workbench's pages can ask for. page/workbench.js and page/start.js do the asking."""

import json
from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from motivic.analysis import ANALYSIS_JSON, MARKED_SCORE
from motivic.arrays import Ints
from motivic.errors import MotivicError
from motivic.labels.outline import music_fingerprint
from motivic.labels.stored_patterns import undescribed
from motivic.music.piece import Piece
from motivic.output import PAGE
from motivic.reading import read_pieces
from motivic.reading.files import FORMATS, InMemory
from motivic.reading.limits import MAX_MUSICXML_BYTES, check_size
from motivic.reading.sources import WHOLE, split_source
from motivic.report.pages import render_page
from motivic.report.song_page import facts_of, pattern_data
from motivic.song import Song, SongOptions
from motivic.workbench import following
from motivic.workbench.desk import Desk, OutdatedError
from motivic.workbench.library import Library, Record, digest_of

MOST_RECENT = 30
EXPORTS = {"score": MARKED_SCORE, "report": PAGE, "analysis": ANALYSIS_JSON}

Handler = Callable[[Request, bytes], Response]


class Workbench:
    """The pages of a `library`."""

    def __init__(self, library: Library) -> None:
        self.library, self.root = library, ""
        self._pieces = lru_cache(maxsize=4)(_pieces_in)
        self._desks = lru_cache(maxsize=8)(self._new_desk)

    def app(self, root: str) -> Starlette:
        """With every address under `root`."""
        self.root, piece = root, "/files/{id}/{number:int}/"
        routes = [
            ("GET", "/", self._start),
            ("POST", "/files", self._drop),
            ("GET", "/files/{id}/", self._contents),
            ("GET", piece, self._report),
            ("GET", piece + "version", self._version),
            ("GET", piece + "export/{kind}", self._export),
            ("POST", piece + "corrections", self._save),
            ("POST", piece + "bars", self._change_bars),
            ("POST", piece + "pattern", self._follow),
        ]
        return Starlette(
            routes=[
                Route(root + path, self._endpoint(each), methods=[method]) for method, path, each in routes
            ]
        )

    def start_from(
        self, record: Record, number: int | None, labels: Path | None, **options: Unpack[SongOptions]
    ) -> None:
        """Takes up the command's labels and options, for one piece of a file or for each that they fit."""
        music, failures = record.read(), []
        numbers = list(self._pieces(music)) if number is None else [number]
        for each in numbers:
            try:
                self._desk_of(record, music, each).start_from(labels, **options)
            except MotivicError as error:
                failures.append(error)
        if len(failures) == len(numbers):
            raise failures[0]

    def _endpoint(self, handle: Handler) -> Callable[[Request], Awaitable[Response]]:
        """Reads no more than the readers' limit, works in a thread, and turns each failure into a message."""

        async def endpoint(request: Request) -> Response:
            try:
                check_size(int(request.headers.get("content-length", 0)), MAX_MUSICXML_BYTES)
                body = bytearray()
                async for chunk in request.stream():
                    body += chunk
                    check_size(len(body), MAX_MUSICXML_BYTES)
                return await run_in_threadpool(handle, request, bytes(body))
            except ClientDisconnect:
                return Response(status_code=400)
            except HTTPException as error:
                status, message = error.status_code, error.detail
            except MotivicError as error:
                status, message = 409 if isinstance(error, OutdatedError) else 400, str(error)
            except OSError as error:
                status, message = 500, f"{error.filename}: {error.strerror}"
            if "text/html" in request.headers.get("accept", ""):
                return self._listing("Open a piece", self._files(), message, status)
            return Response(json.dumps({"message": message}), status, media_type="application/json")

        return endpoint

    # The lists

    def _listing(
        self, title: str, groups: dict[str, list[Any]], message: str = "", status: int = 200
    ) -> Response:
        values = {"groups": groups, "message": message, "formats": FORMATS, "store": self.library.folder}
        page = render_page("start.html", {}, title=title, served={"root": self.root}, **values)
        return HTMLResponse(page.encode(errors="replace"), status)

    def _files(self) -> dict[str, list[Any]]:
        given = {record.id for record in self.library.given}
        recent = [record for record in self.library.recent() if record.id not in given][:MOST_RECENT]
        return {
            title: [
                (f"files/{each.id}/", each.name, each.path.parent if each.path else "") for each in records
            ]
            for title, records in {"Your files": self.library.given, "Recent": recent}.items()
        }

    def _start(self, request: Request, body: bytes) -> Response:
        return self._listing("Open a piece", self._files())

    def _drop(self, request: Request, body: bytes) -> Response:
        record = self.library.dropped(request.query_params.get("name", ""), body)
        return JSONResponse({"address": f"{self.root}/files/{record.id}/"})

    def _contents(self, request: Request, body: bytes) -> Response:
        record = self._record(request)
        if len(pieces := self._pieces(record.read())) == 1:
            return RedirectResponse(f"{self.root}/files/{record.id}/1/")
        rows = [
            (f"files/{record.id}/{number}/", f"{number}. {getattr(piece, 'title', piece)}", "")
            for number, piece in pieces.items()
        ]
        return self._listing(record.name, {"Choose a piece": rows})

    # One piece

    def _record(self, request: Request) -> Record:
        if not (record := self.library.find(request.path_params["id"])):
            raise HTTPException(404, "That file was not given to this workbench.")
        return record

    def _desk(self, request: Request) -> Desk:
        record = self._record(request)
        return self._desk_of(record, record.read(), request.path_params["number"])

    def _desk_of(self, record: Record, music: InMemory, number: int) -> Desk:
        desk = self._desks(record.folder, music, number)
        record.remember(music)
        return desk

    def _new_desk(self, folder: Path, music: InMemory, number: int) -> Desk:
        pieces = self._pieces(music) if number != WHOLE else {WHOLE: read_pieces(music, as_one=True)[0]}
        if not isinstance(piece := pieces.get(number), Piece):
            raise piece or HTTPException(404, f"{music} has no piece #{number}.")
        return Desk(piece, folder / f"corrections-{number}.json")

    def _report(self, request: Request, body: bytes) -> Response:
        analysis, version = (desk := self._desk(request)).current()
        served = {"root": self.root, "version": version, "song": _identity(analysis.song)}
        page = analysis.to_html(served | {"canUndoBars": desk.can_undo_bars})
        return HTMLResponse(page.encode(errors="replace"))

    def _version(self, request: Request, body: bytes) -> Response:
        return JSONResponse({"version": self._desk(request).version})

    def _export(self, request: Request, body: bytes) -> Response:
        if not (format := EXPORTS.get(request.path_params["kind"])):
            raise HTTPException(404, "There is no such export.")
        return Response(
            format.render(self._desk(request).current()[0]), media_type="application/octet-stream"
        )

    def _save(self, request: Request, body: bytes) -> Response:
        analysis, version = self._desk(request).save(body, request.headers.get("if-match", ""))
        file = analysis.to_dict()
        return JSONResponse({"version": version, "home": file["key"], "facts": facts_of(analysis.song, file)})

    def _change_bars(self, request: Request, body: bytes) -> Response:
        desk, version = self._desk(request), request.headers.get("if-match", "")
        asked = _asked(body, undo=bool, everyTrack=bool, metre=str, downbeat=int | float)
        if asked.get("undo"):
            desk.undo_bars(version)
        elif asked.get("everyTrack"):
            desk.use_every_track(version)
        else:
            desk.change_bars(asked.get("metre"), asked.get("downbeat"), version)
        return JSONResponse({"version": desk.version})

    def _follow(self, request: Request, body: bytes) -> Response:
        song = self._desk(request).current()[0].song
        asked = _asked(body, song=str, text=str, notes=list, figure=list, kept=list, struck=list, steps=list)
        if asked.get("song") != _identity(song):
            raise OutdatedError("The music or its bars have changed since this page was opened.")

        def statements(name: str) -> list[Any]:
            """Each is given as its line, and then all its notes with the line first."""
            return [
                undescribed(song, _rows(song, notes), len(_rows(song, line))) for line, notes in asked[name]
            ]

        try:
            if "text" in asked:
                pattern = following.follow_typed(song, asked["text"])
            elif "figure" not in asked:
                pattern = following.follow_notes(song, _rows(song, asked["notes"]))
            elif "notes" in asked:
                notes = _rows(song, asked["notes"])
                pattern = following.with_statement(song, statements("figure")[0], statements("kept"), notes)
            else:
                given = statements("figure")[0], statements("kept"), statements("struck")
                pattern = following.with_ends_moved(
                    song, *given, np.sign(asked["steps"]).astype(int).tolist()
                )
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise HTTPException(400, "That is no request for a pattern.") from error
        return JSONResponse(pattern_data(song, pattern) | {"entry": pattern.to_dict()})


def _pieces_in(music: InMemory) -> dict[int, Piece | MotivicError]:
    """By their numbers. One that cannot be read has its error."""
    failures = list[MotivicError]()
    pieces = read_pieces(music, failures.append)
    if len(pieces) + len(failures) == 1:
        return {1: [*pieces, *failures][0]}  # type: ignore[dict-item]
    numbered, errors = {split_source(piece.source)[1]: piece for piece in pieces}, iter(failures)
    return {number: numbered.get(number) or next(errors) for number in range(1, len(pieces + failures) + 1)}


def _identity(song: Song) -> str:
    """It is the same while a page's rows of notes and its bars are the song's."""
    return digest_of(
        music_fingerprint(song).encode() + song.notes.tobytes() + song.grid.edges.round(3).tobytes()
    )


def _asked(body: bytes, **kinds: Any) -> dict[str, Any]:
    """The fields of a JSON object that are not null, if each is of its kind."""
    try:
        asked = {name: value for name, value in json.loads(body).items() if value is not None}
        if all(isinstance(value, kinds[name]) for name, value in asked.items()):
            return asked
    except (ValueError, KeyError, AttributeError):
        pass
    raise HTTPException(400, "That request cannot be read.")


def _rows(song: Song, rows: list[Any]) -> Ints:
    if not rows or not all(isinstance(row, int) and 0 <= row < len(song.notes) for row in rows):
        raise MotivicError("Choose some notes first.")
    return np.array(list(dict.fromkeys(rows)))
