"""`motivic open`, as a real process, used through HTTP and in Chromium and Firefox."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest
from barred_music import drifting, oom_pah, played, save, with_upbeat
from browsers import ENTER, Firefox, wait_for_file
from composing import write_midi
from reporting import HOSTILE
from test_report_browser import (  # noqa: F401 - browser is a fixture
    browser,
    choose,
    expect,
    go_to,
    keys,
    press,
    touch,
    type_in,
)

import motivic

# Bars 1, 5 and 13 have one figure. The four notes of bar 4 are inverted, and slower, in bar 12.
TUNE = """X:1
T:Air
M:4/4
L:1/8
K:G
G2AB d2cB|A2F2 D4|E2GE DFAc|B2e2 d2g2|G2AB d2cB|A2F2 D4|E2GE DFAc|B2A2 G4|
e3d c2e2|d2B2 G4|c3B A2c2|B4 F2A2|c2de g2fe|d2B2 G4|E2GE DFAc|B2A2 G4|]
"""


class Running:
    def __init__(self, folder, *arguments):
        command = [sys.executable, "-m", "motivic", "open", "--no-browser", "--store", folder / "store"]
        self.process = subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True, cwd=folder)
        self.address = self.process.stdout.readline().strip()
        parts = urlsplit(self.address)
        self.port, self.root = parts.port, "/" + parts.path.split("/")[1]
        self.home, self.path = f"http://{parts.netloc}{self.root}/", parts.path

    def ask(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()

    def drop(self, name, text):
        """The address of its first piece."""
        status, answer = self.ask(f"{self.root}/files?name={name}", text.encode())
        assert status == 200, answer
        return json.loads(answer)["address"] + "1/"

    def analysis(self, piece):
        return json.loads(self.ask(piece + "export/analysis")[1])

    def post(self, piece, what, body):
        version = json.loads(self.ask(piece + "version")[1])["version"]
        return self.ask(piece + what, json.dumps(body), If_Match=version)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    running = Running(tmp_path_factory.mktemp("workbench"))
    yield running
    running.kill()


@pytest.fixture
def start(tmp_path):
    started = []
    yield lambda *arguments: started.append(Running(tmp_path, *arguments)) or started[-1]
    for each in started:
        each.kill()


@pytest.fixture
def piece(server, request):
    """Each test has a file of its own, and so its own corrections."""
    return server.drop("air.abc", f"{TUNE}% {request.node.name}\n")


@pytest.fixture
def tab(browser):  # noqa: F811
    """Opens an address in a new tab. Any error in a script, or a request to another host, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1300, "height": 1000}, has_touch=True), []
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("request", lambda each: "//127.0.0.1:" in each.url or faults.append(each.url))

    def tab(running, path=None):
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.goto(f"http://127.0.0.1:{running.port}{path}" if path else running.address)
        page.wait_for_selector("body.ready")
        return page

    yield tab
    context.close()
    assert faults == []


def retitle(page, title):
    press(page, "Correct")
    type_in(page, "Title", title)
    keys(page, "Enter")


def is_saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def head(page, row):
    box = page.locator(f"#score [data-n='{row}'] use").first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def stated_in(page):
    return page.locator(".chosen .caption p")


# The server


def test_it_answers_only_with_the_secret_its_own_host_and_its_own_origin(server, piece):
    own = f"127.0.0.1:{server.port}"
    assert server.ask(piece, Origin=f"http://{own}")[0] == 200
    refused = [
        server.ask("/"),
        server.ask(piece.replace(server.root, server.root[:-1])),
        server.ask(piece, Host=f"music.example:{server.port}"),
        server.ask(f"{server.root}/files", TUNE, Origin="http://music.example"),
        server.ask(f"{server.root}/files", TUNE, Origin="null"),
    ]
    assert [status for status, _ in refused] == [403] * 5
    assert not any(server.root.encode() in text for _, text in refused)


def test_it_listens_on_loopback_alone(server):
    psutil = pytest.importorskip("psutil")
    connections = psutil.Process(server.process.pid).net_connections()
    assert [each.laddr.ip for each in connections if each.status == "LISTEN"] == ["127.0.0.1"]


def test_it_serves_no_file_that_it_was_not_given(server, piece, tmp_path):
    (tmp_path / "private.abc").write_text(TUNE)
    for path in ("files/private.abc/1/", f"files/{tmp_path}/private.abc", "files/../1/", "private.abc"):
        assert server.ask(f"{server.root}/{path}")[0] == 404
    assert server.ask(piece.replace("/1/", "/2/"))[0] == 404


def test_what_is_not_music_or_is_too_large_is_refused_with_the_cause(server):
    for name, body, length, cause in [
        ("notes.txt", b"Buy milk", 8, "is not MIDI"),
        ("song.mscz", b"PK", 2, "export it from MuseScore"),
        ("huge.mid", b"", 10**9, "over the limit"),
    ]:
        status, answer = server.ask(f"{server.root}/files?name={name}", body, Content_Length=length)
        assert status == 400 and cause in json.loads(answer)["message"]
    assert b"notes.txt" not in server.ask(f"{server.root}/")[1]


def test_a_request_that_makes_no_sense_changes_nothing(server, piece):
    before = server.analysis(piece)
    for what, body in [
        ("corrections", {"format_version": 1}),
        ("corrections", before | {"sections": [{"label": "A", "start": 0, "end": 3}]}),
        ("bars", {"metre": "fast"}),
        ("bars", {"downbeat": "soon"}),
        ("pattern", [1, 2]),
    ]:
        assert server.post(piece, what, body)[0] == 400
    assert server.analysis(piece) == before


def test_of_saves_from_one_version_only_one_is_taken(server, piece):
    entry, version = server.analysis(piece), json.loads(server.ask(piece + "version")[1])["version"]
    bodies = [json.dumps(entry | {"title": f"Take {n}", "title_given": True}) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        statuses = list(
            pool.map(lambda body: server.ask(piece + "corrections", body, If_Match=version)[0], bodies)
        )
    assert sorted(statuses) == [200, *[409] * 5]
    assert server.analysis(piece)["title"] == f"Take {statuses.index(200)}"


def test_new_bars_keep_what_was_corrected_and_analyse_the_rest_anew(server, piece):
    entry = server.analysis(piece)
    entry["patterns"][0]["label"] = "Main theme"
    assert server.post(piece, "corrections", entry)[0] == 200
    corrected = server.analysis(piece)
    assert server.post(piece, "bars", {"metre": "2/4", "downbeat": 0})[0] == 200
    halved, fresh = server.analysis(piece), motivic.analyze(TUNE.encode(), metre="2/4", downbeat=0).to_dict()
    assert (halved["metre"], halved["bar_count"], halved["patterns"][0]["label"]) == ("2/4", 32, "Main theme")
    assert halved["patterns"][0]["statements"][1]["bar"] == 9
    for layer in ("sections", "phrases"):
        assert [each["start"] for each in halved[layer]] == [each["start"] for each in fresh[layer]]
    assert server.post(piece, "bars", {"undo": True})[0] == 200
    assert server.analysis(piece) == corrected


def test_a_metre_with_the_same_barlines_is_kept_and_written(server, piece):
    assert server.post(piece, "bars", {"metre": "2/2", "downbeat": 0})[0] == 200
    titled(server, piece, "Alla breve")
    assert server.analysis(piece)["metre"] == "2/2"
    assert b"<beats>2</beats><beat-type>2</beat-type>" in server.ask(piece + "export/score")[1]
    assert server.post(piece, "bars", {})[0] == 200
    assert server.analysis(piece)["metre"] == "4/4"


def test_the_marked_score_of_a_users_own_musicxml_has_the_corrected_title(server, piece):
    score = re.sub(r"<!--.*?-->", "", server.ask(piece + "export/score")[1].decode())
    titled(server, own := server.drop("air.musicxml", score), "Airs & <graces>")
    marked = ElementTree.fromstring(server.ask(own + "export/score")[1])
    assert [each.text for each in marked.iter() if each.tag.endswith("-title")] == ["Airs & <graces>"]


def titled(running, piece, title):
    entry = running.analysis(piece) | {"title": title, "title_given": True}
    assert running.post(piece, "corrections", entry)[0] == 200


def test_a_chosen_track_stays_chosen_until_every_track_is_asked_for(start, tmp_path):
    lower = TUNE.partition("K:G\n")[2].lower().replace("c", "G")
    duet = TUNE.replace("K:G\n", 'K:G\nV:1 name="Flute"\n') + f'V:2 name="Oboe"\n{lower}'
    (tmp_path / "duet.abc").write_text(duet)
    motivic.analyze(tmp_path / "duet.abc").save(tmp_path / "duet.json")

    def parts(running):
        return [part["name"] for part in running.analysis(running.path + "1/")["parts"]]

    running = start("duet.abc", "--labels", "duet.json")
    titled(running, running.path + "1/", "Duet")
    running = start("duet.abc", "--track", "Oboe")
    assert parts(running) == ["Oboe"]
    [kept] = tmp_path.glob("store/*/corrections-1-earlier-1.json")
    assert len(json.loads(kept.read_text())["parts"]) == 2
    assert running.post(piece := running.path + "1/", "bars", {"metre": "2/4"})[0] == 200
    assert parts(running) == ["Oboe"]
    assert running.post(piece, "bars", {"everyTrack": True})[0] == 200
    assert parts(running) == ["Flute", "Oboe"]
    assert (running.analysis(piece)["title"], running.analysis(piece)["metre"]) == ("Duet", "2/4")


def test_labels_find_their_tune_in_a_book_and_corrections_move_with_it(start, tmp_path):
    other = "X:2\nT:Jig\nM:6/8\nL:1/8\nK:D\nDFA dAF|Bdc BAF|DFA dcd|ecA A3|fed cBA|BGE AFD|GAB cde|d3 D3|]\n"
    (book := tmp_path / "book.abc").write_text(f"{other}\n{TUNE}")
    entry = motivic.analyze(f"{book}#2").to_dict() | {"title": "My air", "title_given": True}
    (tmp_path / "air.json").write_text(json.dumps(entry))
    running = start("book.abc", "--labels", "air.json")
    first, second = (f"{running.path}{number}/" for number in (1, 2))
    titled(running, first, "My jig")
    book.write_text(f"{TUNE}\n{other}")
    swapped = running.analysis(first), running.analysis(second)
    assert [(each["title"], each["metre"]) for each in swapped] == [("My air", "4/4"), ("My jig", "6/8")]


def test_dropping_an_old_version_leaves_a_file_its_corrections(start, tmp_path):
    running = start()
    titled(running, running.drop("air.abc", TUNE), "Mine")
    (music := tmp_path / "air.abc").write_text(TUNE)
    running = start("air.abc")
    music.write_text(TUNE.replace("e3d c2e2|", "e3d c2f2|"))
    assert running.analysis(running.path + "1/")["title"] == "Mine"
    assert running.drop("air.abc", TUNE) != running.path + "1/"


def test_playing_without_a_pulse_opens_on_a_ruler_and_can_be_given_bars(server, tmp_path):
    onsets = np.cumsum(np.random.default_rng(0).uniform(0.2, 1.5, 300))
    write_midi(tmp_path / "a.mid", {"Piano": [(at, 0.2, 60 + i % 5, 80) for i, at in enumerate(onsets)]})
    answer = server.ask(f"{server.root}/files?name=a.mid", (tmp_path / "a.mid").read_bytes())[1]
    piece = json.loads(answer)["address"] + "1/"
    assert "only a ruler" in server.analysis(piece)["cautions"][0]
    assert server.post(piece, "bars", {"metre": "3/4", "downbeat": 1})[0] == 200
    assert server.analysis(piece)["metre"] == "3/4"


def test_the_command_names_a_missing_file_and_a_port_in_use(cli, tmp_path):
    result = cli("open", "nothing.mid", "--store", tmp_path, "--no-browser")
    assert result.exit_code == 1 and "nothing.mid: there is no such file" in result.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("open", "--port", taken.getsockname()[1], "--store", tmp_path, "--no-browser")
    assert result.exit_code == 1 and "cannot listen on port" in result.stderr


# The pages


def test_corrections_outlive_a_kill_a_move_and_a_change_of_the_music(start, tab, tmp_path):
    (music := tmp_path / "air.abc").write_text(TUNE)
    page = tab(running := start("air.abc"))
    retitle(page, HOSTILE)
    is_saved(page)
    running.kill()
    assert music.read_text() == TUNE and sorted(tmp_path.iterdir()) == [music, tmp_path / "store"]
    type_in(page, "Title", "Lost?")
    expect(page.get_by_role("alert")).to_contain_text("Not saved. Motivic has stopped")

    music = music.rename(tmp_path / "moved.abc")
    page = tab(running := start("moved.abc"))
    expect(page.locator("h1")).to_have_text(HOSTILE)
    music.write_text(TUNE.replace("e3d c2e2|", "e3d c2e2|f8|"))
    page.reload()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("header .caution")).to_contain_text("The music has changed")

    shutil.copy(motivic.EXAMPLE, music)
    page.reload()
    expect(page.locator("header .caution")).to_contain_text("made for other music")
    [kept] = tmp_path.glob("store/*/corrections-1-earlier-1.json")
    assert json.loads(kept.read_text())["title"] == HOSTILE


def test_a_file_is_chosen_or_dropped_and_is_then_a_recent_one(server, tab, tmp_path):
    (book := tmp_path / "<b>book.abc").write_text(
        f"{TUNE}\n{TUNE.replace('X:1', 'X:2').replace('Air', 'Reel')}"
    )
    page = tab(server)
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a file…")
    chooser.value.set_files(book)
    page.get_by_role("link", name="2. Reel").click()
    expect(page.locator("#score .system").first).to_be_visible()

    session, dragged = page.context.new_cdp_session(page), {"items": [], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        data = dragged | {"files": [str(Path(motivic.EXAMPLE))]}
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 400, "y": 300, "data": data})
    expect(page.locator("#facts")).to_contain_text("36 bars")
    page.get_by_role("link", name="Pieces").click()
    expect(page.get_by_role("link", name="<b>book.abc")).to_be_visible()


def test_a_second_tab_does_not_overwrite_the_first(server, piece, tab):
    first, second = tab(server, piece), tab(server, piece)
    second.route("**/version", lambda route: route.abort())  # as if both were in sight all the time
    retitle(first, "First")
    is_saved(first)
    retitle(second, "Second")
    expect(second.get_by_role("alert")).to_contain_text("corrected in another tab")
    with second.expect_download() as download:
        press(second, "Download my version")
    assert json.loads(download.value.path().read_text())["title"] == "Second"
    press(second, "Discard it and reload")
    expect(second.locator("h1")).to_have_text("First")


def test_picked_notes_become_a_pattern_whose_ends_and_statements_can_change(server, piece, tab):
    page = tab(server, piece)
    count = page.locator(".card").count()
    press(page, "Follow")
    for row in (0, 3):
        page.mouse.click(*head(page, row))
    expect(page.locator("#follow-choices b")).to_have_text("2 notes")
    press(page, "Follow this")
    expect(page.locator(".chosen .title")).to_have_text(f"Pattern P{count + 1}")
    expect(page.locator(".chosen .summary")).to_contain_text("4 notes")
    assert {"Bar 1", "Bar 5", "Bar 13"} <= set(stated_in(page).all_text_contents())

    press(page, "Correct")
    for _ in range(2):
        press(page, "End the figure a note later")
    expect(page.locator(".chosen .summary")).to_have_text("3 statements · 6 notes")
    press(page, "Start the figure a note earlier")
    expect(page.get_by_role("alert")).to_have_text("There is no earlier note in that part.")

    keys(page, "f")
    (left, y), (right, _) = head(page, 16), head(page, 19)
    touch(page, *([(x, y - 8)] for x in (left - 8, left + 20, right + 8)))
    expect(page.locator("#follow-choices b")).to_have_text("4 notes")
    choose(page, "Add as a statement", f"Pattern P{count + 1}")
    expect(stated_in(page)).to_have_text(["Bar 1", "Bar 4", "Bar 5", "Bar 13"])
    is_saved(page)
    assert [each["bar"] for each in server.analysis(piece)["patterns"][-1]["statements"]] == [1, 4, 5, 13]
    for _ in range(4):
        keys(page, "Control+z")
    expect(page.locator(".card")).to_have_count(count)
    is_saved(page)
    assert len(server.analysis(piece)["patterns"]) == count


def test_a_struck_statement_stays_out_however_often_the_ends_move(server, piece, tab):
    page = tab(server, piece)
    press(page, "Follow")
    for row in (0, 5):
        page.mouse.click(*head(page, row))
    press(page, "Follow this")
    press(page, "Correct")
    page.get_by_role("button", name="Strike out", exact=True).nth(1).click()
    for size in (7, 6, 7):
        press(page, f"End the figure a note {'later' if size == 7 else 'earlier'}")
        expect(page.locator(".chosen .summary")).to_have_text(f"2 statements · {size} notes")
    is_saved(page)
    page.reload()
    page.locator(".card .choose").last.click()
    press(page, "Correct")
    press(page, "End the figure a note earlier")
    expect(page.locator(".chosen .summary")).to_have_text("2 statements · 6 notes")


def test_follow_brings_the_notes_into_sight(server, piece, tab):
    page = tab(server, piece)
    page.set_viewport_size({"width": 390, "height": 500})
    press(page, "Likeness")
    keys(page, "Control+Home")
    press(page, "Follow")
    expect(page.locator("#score [data-n='0'] use").first).to_be_in_viewport()


def test_notes_are_followed_from_the_roll_from_selected_bars_and_as_typed(server, piece, tab):
    page = tab(server, piece)
    press(page, "Follow")
    type_in(page, "Or type its notes", "C C# D Eb E F")
    keys(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("has no statement of C")
    type_in(page, "Or type its notes", "e g e d f# a c")
    keys(page, "Enter")
    expect(stated_in(page)).to_have_text(["Bar 3", "Bar 7", "Bar 15"])

    keys(page, "f")
    go_to(page, "7-8")
    press(page, "Follow this")
    expect(page.locator(".chosen .summary")).to_contain_text("10 notes")

    press(page, "Piano roll")
    keys(page, "f")
    notes = page.locator(".roll svg").evaluate("(roll) => roll.shownNotes()")
    for note in (notes[0], notes[5]):
        page.touchscreen.tap((note["left"] + note["right"]) / 2, (note["top"] + note["bottom"]) / 2)
    press(page, "Follow this")
    expect(stated_in(page)).to_have_text(["Bar 1", "Bar 5", "Bar 13"])


def test_bars_and_keys_are_corrected_and_the_heading_follows(server, piece, tab):
    page = tab(server, piece)
    press(page, "Correct")
    type_in(page, "Metre", "2/4")
    keys(page, "Enter")
    expect(page.locator("#facts")).to_contain_text("2/4 time32 bars")
    page.wait_for_selector("body.ready")
    keys(page, "Control+z")
    expect(page.locator("#facts")).to_contain_text("4/4 time16 bars")
    page.locator("#whole-piece .key").first.click()
    choose(page, "Key", "E minor")
    expect(page.locator("#facts li").first).to_have_text("E minor")
    expect(page.locator("#whole-piece .key.home")).to_have_text("E minor")


def test_the_upbeat_of_a_performance_is_in_the_players_quarter_notes(server, tab, tmp_path):
    music = save(tmp_path / "live.mid", played(with_upbeat(oom_pah([3] * 12)), drifting), [(0, 4, 4)])
    answer = server.ask(f"{server.root}/files?name=live.mid", music.read_bytes())[1]
    piece = json.loads(answer)["address"] + "1/"
    assert server.analysis(piece)["grid"] == "tracked"
    page = tab(server, piece)
    press(page, "Correct")
    expect(page.get_by_label("Upbeat")).to_have_value("1")
    type_in(page, "Upbeat", "2")
    keys(page, "Enter")
    expect(page.locator("#facts")).to_contain_text("barlines by you")
    assert server.analysis(piece)["pickup"] == pytest.approx(2, abs=0.1)


def test_exports_hold_the_corrections_and_not_the_secret(server, piece, tab):
    page, exported = tab(server, piece), {}
    press(page, "Correct")
    page.click(".choose")
    type_in(page, "Name", "Main theme")
    for option in ("This report, as one file", "Marked score (MusicXML)", "Analysis file (JSON)"):
        with page.expect_download() as download:
            choose(page, "Export", option)
        exported[download.value.suggested_filename] = download.value.path().read_text()
    assert "Pattern Main theme" in exported["air.marked.musicxml"]
    assert json.loads(exported["air.labels.json"])["patterns"][0]["label"] == "Main theme"
    assert (
        server.root[1:] not in exported["air.motifs.html"]
        and "connect-src" not in exported["air.motifs.html"]
    )
    alone = page.context.new_page()
    alone.set_content(exported["air.motifs.html"])
    expect(alone.locator(".card .title").first).to_have_text("Pattern Main theme")
    expect(alone.get_by_role("button", name="Follow")).to_have_count(0)


def test_firefox_follows_saves_and_exports(server, piece, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no firefox on the PATH")
    firefox = Firefox(program, tmp_path)
    try:
        firefox.connect()
        firefox.send("SetTimeouts", implicit=20_000)
        firefox.send("Navigate", url=f"http://127.0.0.1:{server.port}{piece}")
        firefox.text("body.ready")
        firefox.press("f")
        for row in (0, 5):
            firefox.click(f"#score [data-n='{row}'] use")
        firefox.click("#follow-choices button")
        assert firefox.text(".chosen .summary") == "3 statements · 6 notes"
        firefox.run("document.querySelector('#export select').focus()")
        firefox.press("A" + ENTER)
        exported = json.loads(wait_for_file(tmp_path / "air.labels.json").read_text())
    finally:
        firefox.close()
    assert [each["bar"] for each in exported["patterns"][-1]["statements"]] == [1, 5, 13]
