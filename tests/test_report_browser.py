"""The pages, used in Chromium as a musician would use them."""

import shutil

import numpy as np
import pytest
from reporting import HOSTILE, analysed

from motivic.analysis import Patterns
from motivic.layers.patterns import Pattern
from motivic.music.piece import TempoMap
from motivic.report.hits import Passage, render_hits

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on the PATH")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=20_000)

FORMS = {"Piano": "AABB.A B", "Strings": "CCCCCCCC"}
FAST = TempoMap(np.zeros(1), np.full(1, 480.0))
# Records when each note is due, and lets the test measure what reaches the loudspeaker.
LISTENER = """
    window.struck = [];
    const { start } = AudioBufferSourceNode.prototype, { connect } = AudioNode.prototype;
    AudioBufferSourceNode.prototype.start = function (when) { struck.push(when); start.call(this, when); };
    AudioNode.prototype.connect = function (node) {
        if (node instanceof AudioDestinationNode) {
            connect.call(this, window.meter = new AnalyserNode(this.context, { fftSize: 16384 }));
        }
        return connect.call(this, node);
    };
"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. Any error, dialog or further request fails the test."""
    page, faults, file = browser.new_page(viewport={"width": 1200, "height": 900}), [], tmp_path / "page.html"
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    page.add_init_script(LISTENER)

    def show(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        settle(page)
        return page

    yield show
    settle(page)
    page.close()
    assert faults == []


def report(forms=FORMS, **options):
    return analysed(forms, **options).to_html()


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def until(page, condition):
    page.wait_for_function(f"() => {condition}", polling=20)


def click_bar(page, bar, lane="#roll", of=8, **options):
    margin, width = 36, page.locator(lane).bounding_box()["width"]
    page.click(lane, position={"x": margin + (width - margin) * (bar - 0.5) / of, "y": 8}, **options)


def form_colours(page):
    """The colour of the form strip at each of eight bars."""
    settle(page)
    return page.eval_on_selector(
        "#overview",
        """(canvas) => [0, 1, 2, 3, 4, 5, 6, 7].map((bar) =>
            canvas.getContext("2d").getImageData(canvas.width * (bar + 0.3) / 8, 24, 1, 1).data.join())""",
    )


def test_cards_count_and_place_each_motif_and_tabs_change_the_part(show):
    page = show(report(doubtful=[5], two_bar="B"))
    expect(page.locator(".card .name")).to_have_text(["Motif A", "Motif B", "Fills, one-offs"])
    expect(page.locator(".count")).to_have_text(
        ["3 bars · 1 doubtful", "3 bars · 2\u2011bar figure", "1 bar"]
    )
    expect(page.locator(".card").first.locator(".places button")).to_have_text(["1–2", "6", "Hear all"])
    page.get_by_text("Motif B").click()
    expect(page.get_by_role("status")).to_have_text("Bars 3–4 · Motif B")
    page.get_by_role("tab", name="Strings").click()
    expect(page.locator(".card .name")).to_have_text(["Motif C"])


def test_choosing_a_motif_lights_up_its_bars(show):
    page = show(report())
    plain = form_colours(page)
    page.get_by_text("Motif A").click()
    expect(page.locator(".choose").first).to_have_attribute("aria-pressed", "true")
    dimmed = [bar for bar, pixel in enumerate(form_colours(page), 1) if pixel != plain[bar - 1]]
    assert dimmed == [3, 4, 5, 8]
    page.keyboard.press("Escape")
    assert form_colours(page) == plain


def test_every_lane_selects_the_bar_under_the_pointer(show):
    page = show(report(doubtful=[5]))
    for lane, bar, status in [
        ("#roll", 5, "Bar 5 · in no motif"),
        ("#heat-map", 6, "Bar 6 · Motif A, doubtful"),
        ("#tendency", 7, "Bar 7 · silent"),
        ("#overview", 3, "Bars 3–4 · Motif B"),
    ]:
        click_bar(page, bar, lane)
        expect(page.get_by_role("status")).to_have_text(status)
    click_bar(page, 6, modifiers=["Shift"])
    expect(page.get_by_role("status")).to_have_text("Bars 3–6")


def test_a_bar_plays_its_notes_in_time_and_loops(show):
    page = show(report(tempo=TempoMap(np.array([0.0, 6.0]), np.array([120.0, 240.0]))))
    click_bar(page, 2)
    expect(page.locator("#play")).to_have_text("Play")
    # Eight quavers, with the tempo doubling after the fourth.
    assert np.diff(page.evaluate("struck")) == pytest.approx([0.25] * 4 + [0.125] * 3)

    page.get_by_role("button", name="Loop").click()
    page.evaluate("struck.length = 0")
    click_bar(page, 6)
    expect(page.locator("#cursor")).to_be_visible()
    until(page, f"document.getElementById('cursor').style.transform !== '{cursor_place(page)}'")
    until(page, "struck.length > 9")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#cursor")).to_be_hidden()


def cursor_place(page):
    return page.eval_on_selector("#cursor", "(cursor) => cursor.style.transform")


def test_the_other_parts_can_join_in(show):
    page = show(report(tempo=FAST))
    page.get_by_role("button", name="With other parts").click()
    click_bar(page, 1)
    # Each part has eight notes, and the two that they share are struck once.
    until(page, "struck.length === 14")


def test_the_keyboard_alone_will_do(show):
    page = show(report(tempo=FAST))
    status = page.get_by_role("status")
    for key, text in [
        ("ArrowRight", "Bar 1 · Motif A"),
        ("Shift+ArrowRight", "Bars 1–2 · Motif A"),
        ("n", "Bar 6 · Motif A"),
        ("n", "Bars 1–2 · Motif A"),
        ("p", "Bar 6 · Motif A"),
        ("ArrowLeft", "Bar 5 · in no motif"),
    ]:
        page.keyboard.press(key)
        expect(status).to_have_text(text)
    page.keyboard.press("Escape")
    page.keyboard.press("l")
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Stop")
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Play")

    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Strings")
    for _ in range(9):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(status).to_have_text("Bar 1 · Motif C")


def test_a_long_piece_with_many_motifs_zooms_and_scrolls(show):
    letters = [chr(0x100 + index // 5 % 40) for index in range(1000)]
    page = show(report({"Piano": letters}))
    expect(page.locator(".card")).to_have_count(40)
    expect(page.locator("#heat-caption")).to_contain_text("26 commonest of 40")
    page.focus("#timeline")
    page.keyboard.press("End")
    page.keyboard.press("Escape")
    click_bar(page, 100, of=100)
    expect(page.get_by_role("status")).to_contain_text("Bar 1000 ")
    page.keyboard.press("0")
    click_bar(page, 5, of=10)
    expect(page.get_by_role("status")).to_contain_text("Bar 45")
    page.keyboard.press("+")
    until(page, "timeline.scrollWidth > 1.5 * timeline.clientWidth")


@pytest.mark.parametrize("form", [".", "A", ". .."])
def test_the_smallest_pieces_still_show_and_play(show, form):
    page = show(report({"Piano": form}, pickup=1.0))
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.locator(".choose").click()
    until(page, "struck.length")
    assert page.get_by_text("No motif was found").count() == (form != "A")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_users_text_stays_text(show):
    page = show(report({HOSTILE: "AABB"}, title=HOSTILE, names={"A": HOSTILE}))
    for selector in ("h1", "[role=tab]", ".name"):
        assert page.locator(selector).first.text_content() == HOSTILE
    assert page.title().startswith(HOSTILE)
    page.locator(".choose").first.click()
    assert page.locator("img").count() == 0


def test_a_pattern_across_parts_plays_only_its_own_notes(show):
    song = analysed(FORMS, tempo=FAST).song
    # The piano's first two notes, and one of the strings'.
    rows = {(onset, pitch): row for row, (onset, _, pitch, _) in reversed(list(enumerate(song.notes)))}
    rows[1.5, 64], rows[5.5, 69] = (
        np.flatnonzero((song.notes[:, [0, 2]] == note).all(axis=1))[-1] for note in [(1.5, 64), (5.5, 69)]
    )
    played = [[(0, 48), (0.5, 55), (1.5, 64)], [(4, 53), (4.5, 60), (5.5, 69)]]
    statements = [song.occurrence_of_notes(np.array([rows[note] for note in notes])) for notes in played]
    page = show(Patterns(song, "motif", [Pattern("A", statements, [])]).to_html())
    expect(page.get_by_role("tab")).to_have_text(["All parts", "Piano", "Strings"])
    expect(page.locator(".count")).to_have_text("2 times · 3 notes")
    click_bar(page, 1.7, "#pattern-rows")
    expect(page.get_by_role("status")).to_have_text("Bar 2 · Pattern A")
    expect(page.locator("#play")).to_have_text("Play")
    assert np.diff(page.evaluate("struck")) == pytest.approx([0.0625, 0.125])


def test_reports_share_a_notebook_without_meeting(show):
    frames = (analysed(FORMS, title=title)._repr_html_() for title in (HOSTILE, "Song"))
    page = show("<!doctype html>" + "".join(frames))
    first, second = page.frame_locator("iframe >> nth=0"), page.frame_locator("iframe >> nth=1")
    first.get_by_role("button", name="Play").click()
    expect(first.locator("#play")).to_have_text("Stop")
    expect(first.locator("h1")).to_have_text(HOSTILE)
    expect(second.locator("#play")).to_have_text("Play")


def test_a_hit_sounds_at_its_pitch_and_only_one_plays_at_a_time(show):
    notes = np.array([(0, 40, 48, 80), (100, 40, 70, 80)], dtype=float)
    query, hit = (
        Passage(HOSTILE, HOSTILE, notes, np.array([0, 40])),
        Passage("b", "", notes, np.array([100, 140])),
    )
    page = show(render_hits("Passages", query, [hit], 1))
    expect(page.locator("h2")).to_have_text([HOSTILE, "b"])
    page.get_by_role("button", name="Loop").click()
    page.locator("canvas").last.click()
    loudest_hertz = page.wait_for_function("""() => {
        const levels = new Float32Array(meter.frequencyBinCount);
        meter.getFloatFrequencyData(levels);
        const peak = Math.max(...levels);
        return peak > -50 && (levels.indexOf(peak) * meter.context.sampleRate) / meter.fftSize;
    }""")
    assert loudest_hertz.json_value() == pytest.approx(466.2, rel=0.02)
    page.locator(".play").first.click()
    expect(page.locator(".play")).to_have_text(["Stop", "Play"])
