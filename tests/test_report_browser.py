"""The pages, used in Chromium and Firefox as a musician would use them."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from browsers import (
    CHROMIUM_FLAGS,
    CONTROL,
    DOWN,
    ENTER,
    SHIFT,
    STUDIO,
    TAB,
    Firefox,
    transcribe,
    wait_for_file,
)
from composing import accompaniment, write_midi
from reporting import HOSTILE, REASON, analysed, minuet, passages, with_two_endings
from test_bar_numbers import strains
from test_own_score import MARKED, document, song_with_words

import motivic
from motivic.analysis import Patterns
from motivic.labels.corrections import labelled_songs
from motivic.layers.form import Form
from motivic.layers.harmony import Cadence, Chord, LocalKey, chord_symbol, roman_numeral
from motivic.layers.patterns import Pattern, Statement
from motivic.melody import Relation
from motivic.music.piece import TempoMap
from motivic.music.tonality import Key
from motivic.report.hits import Passage, render_hits

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=20_000)

# Eight bars of two seconds. An arpeggio A has eight quavers, on C, F, G and D in turn.
FORMS = {"Piano": "AABB.A B", "Strings": "CCCCCCCC"}
ARPEGGIO = np.array([0, 7, 12, 16, 19, 16, 12, 7])
REEL = "X:1\nT:Reel\nM:4/4\nL:1/4\nK:C\n|:CDEF|GFED|CDEF|G2G2:|cBAG|FEDE|cBAG|C4|]\n"


def pattern(song, *statements):
    """Each statement is its notes' rows and its transposition."""
    made = [
        Statement(**vars(song.occurrence_of_notes(rows)), line=rows, relation=Relation(shift), score=1.0)
        for rows, shift in ((np.array(rows), shift) for rows, shift in statements)
    ]
    return Pattern("A", made, [song.notes[each.notes][:, [0, 2]] for each in made])


def report(forms=FORMS, method="linkage", **options):
    """With the sections A (bars 1-4) and B, two-bar phrases, and a pattern in the piano's bars 1, 2 and 6."""
    analysis = analysed(forms, **options)
    song = analysis.song
    starts = [np.searchsorted(song.parts[0].notes[:, 0], at) for at in (0, 4, 20)]
    theme = pattern(song, *((range(at, at + 4), shift) for at, shift in zip(starts, (0, 5, 5), strict=True)))
    sections = passages(song, ("A", 0, 4), ("B", 4, 8))
    phrases = passages(song, ("A", 0, 2), ("B", 2, 4), ("C", 4, 6), ("B", 6, 8))
    return replace(
        analysis, method=method, form=Form(sections, phrases, "binary"), patterns=[theme]
    ).to_html()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("no chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)


@pytest.fixture(scope="module")
def context(browser):
    context = browser.new_context(viewport={"width": 1300, "height": 1000}, has_touch=True)
    context.add_init_script(STUDIO)
    return context


@pytest.fixture
def show(context, tmp_path):
    """Opens a page from a file. Any error, alert or further request fails the test."""
    page, faults, file = context.new_page(), [], tmp_path / "page.html"
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("dialog", lambda dialog: dialog.type == "beforeunload" or faults.append(dialog.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))

    def show(html=None, with_rows=True):
        file.write_text(html or report(), encoding="utf-8")
        page.goto(file.as_uri())
        page.wait_for_selector("body.ready, iframe")
        if with_rows:
            page.evaluate("""() => {
                for (const _ of [1, 2]) document.querySelector(".opener[aria-expanded=false]")?.click();
            }""")
        return page

    yield show
    page.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def type_in(page, label, text, by="click"):
    """Types over what a field holds, and stays in it."""
    getattr(page.get_by_label(label, exact=True), by)()
    keys(page, "Control+a", "Backspace")
    page.keyboard.type(text)


def go_to(page, bars):
    type_in(page, "Go to bar", bars)
    keys(page, "Enter")


def choose(page, label, option):
    """Opens a menu with the pointer, and goes down it to an option."""
    menu = page.get_by_label(label, exact=True)
    steps = menu.locator("option").all_text_contents().index(option)
    menu.click()
    keys(page, "Home", *["ArrowDown"] * steps, "Enter")


def tab_to(page, selector):
    for _ in range(60):
        if page.locator(f"{selector}:focus").count():
            return
        keys(page, "Tab")
    pytest.fail(f"Tab does not reach {selector}")


def touch(page, *moments):
    """Puts fingers down at the first moment's points, moves them through the others', and lifts them."""
    session = page.context.new_cdp_session(page)
    for index, fingers in enumerate([*moments, []]):
        points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(fingers)]
        kind = "touchEnd" if not points else "touchMove" if index else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def asks_before_reload(page):
    """If the page asks, the answer is to stay."""
    asked = []
    page.once("dialog", lambda dialog: asked.append(dialog.dismiss()))
    with suppress(playwright.Error):
        page.reload(timeout=2000)
    return bool(asked)


def point(page, row, bar):
    """The middle of one of eight bars in a row of a timeline."""
    box = page.locator(f"{row} .track").first.bounding_box()
    return box["x"] + box["width"] * (bar - 0.5) / 8, box["y"] + box["height"] / 2


def says(page, text):
    expect(page.get_by_role("status")).to_have_text(text)


def struck_in(page, seconds):
    """When each note is due that starts to be played in so many seconds, from the first."""
    times = np.array(page.evaluate(f"advance({seconds}).then(() => struck.splice(0))"))
    return (times - times[:1]).round(3).tolist()


def saved(page):
    with page.expect_download() as download:
        press(page, "Save")
    return download.value


def saved_file(page):
    return json.loads(saved(page).path().read_text())


def bounds(spans):
    return [(span["label"], span["start"] / 4, span["end"] / 4) for span in spans]


# Reading


def test_the_page_opens_on_all_three_layers(show):
    page = show(report(doubtful=[5], two_bar="B"))
    expect(page.locator("#form .form-name")).to_have_text("Binary")
    expect(page.locator("#form li")).to_have_text(["A1–4", "B5–8"])
    expect(page.locator("#whole-piece .phrase")).to_have_text(["a", "b", "c", "b"])
    expect(page.locator("#whole-piece .statements")).to_have_text(["PianoAAA"])
    expect(page.locator("#whole-piece .blocks")).to_have_text(["PianoA×2B×2AB", "StringsC×8"])
    expect(page.locator(".card .marked")).to_have_count(4)
    press(page, "Motifs")
    summaries = ["3 bars · 1 doubtful", "3 bars · 2\u2011bar figure", "8 bars · 1 doubtful"]
    expect(page.locator(".summary")).to_have_text(summaries)
    expect(page.locator(".card").first.locator(".place")).to_have_text(["1–2", "6"])


def test_every_view_selects_what_is_under_the_pointer(show):
    page = show(report(doubtful=[5]))
    press(page, "Likeness")
    for row, bar, status in [
        ("#whole-piece .sections", 6, "Section B · bars 5–8"),
        ("#whole-piece .phrases", 3, "Phrase b · bars 3–4"),
        ("#whole-piece .statements", 1.7, "Pattern A · 2 of 3 · Piano · bar 2 · a fourth higher"),
        ("#whole-piece .blocks", 3, "Bars 3–4 · Piano · Motif B"),
        (".roll", 5, "Bar 5 · Piano · in no motif"),
        (".heat", 6, "Bar 6 · Piano · Motif A, doubtful"),
        (".tendency", 7, "Bar 7 · Piano · silent"),
    ]:
        page.mouse.click(*point(page, row, bar))
        says(page, status)
    page.locator(".dot", has_text="Bar 8").click()
    says(page, "Bar 8 · Piano · Motif B")
    press(page, "Score")
    head = page.locator("#score [data-n='9'] use").first.bounding_box()
    page.mouse.click(head["x"] + head["width"] / 2, head["y"] + head["height"] / 2)
    says(page, "Bar 2 · Piano · Motif A")


def test_a_chosen_pattern_is_stacked_and_coloured_in_the_score(show):
    page = show()
    page.click(".choose")
    expect(page.locator(".caption p")).to_have_text(["Bar 1 · Piano", "Bar 2 · Piano", "Bar 6 · Piano"])
    expect(page.locator(".relation")).to_have_text(["exact", "a fourth higher", "a fourth higher"])
    heads = page.locator(".statement-row .marked use:first-child")
    xs = np.sort(
        np.reshape(heads.evaluate_all("(all) => all.map((head) => head.getBoundingClientRect().x)"), (3, 4))
    )
    assert np.ptp(xs, axis=0).max() < 1 and np.diff(xs).min() > 10
    expect(page.locator("#score .marked")).to_have_count(12)
    expect(page.locator("#whole-piece .block:not(.dimmed)")).to_have_count(0)
    keys(page, "Escape")
    expect(page.locator(".dimmed, .statement-row")).to_have_count(0)


def test_an_excerpt_keeps_the_key_and_the_accidentals_that_stand_before_it(show):
    song = motivic.load_song(b"X:1\nM:4/4\nL:1/4\nK:C\nCDEF|^FAFG|[K:Bb]zBcd|C4|]\n")
    page = show(Patterns(song, "motif", [pattern(song, ([6, 7], 0), ([8, 9], 4))]).to_html())
    page.click(".choose")
    sharpened, flattened = page.locator(".statement-row .drawing").all()
    expect(sharpened.locator(".marked [href='#E262']")).to_have_count(1)
    expect(flattened.locator("[href='#E260']")).to_have_count(2)
    # What is cut off is still there, outside the inner drawing's view.
    view = flattened.locator("svg").evaluate("(svg) => svg.viewBox.baseVal.x")
    flat = "(use) => use.x.baseVal.value + use.parentNode.transform.baseVal[0].matrix.e"
    assert flattened.locator("[href='#E260']").first.evaluate(flat) > view


def test_two_sections_are_compared_bar_against_bar(show):
    page = show(report({"Piano": "AABBAABC"}))
    press(page, "Compare")
    # Each has 8 + 8 + 13 notes in common, and then 13 or 8, of which three or four agree in some octave.
    expect(page.locator(".verdict")).to_contain_text("They share 83% of their notes")
    assert page.locator(".pair .marked").count() >= 15
    numbers = "(sides) => sides.map((side) => side.querySelectorAll('text')[1].getBoundingClientRect().x)"
    assert np.ptp(page.eval_on_selector_all(".pair:first-child .side", numbers)) < 1
    choose(page, "Second passage", "A, bars 1–4")
    expect(page.locator(".verdict")).to_have_text("They have the same notes.")


def compared(show, bars, *spans):
    analysis = motivic.analyze(f"X:1\nM:4/4\nL:1/4\nK:C\n{bars}|]\n".encode(), layers="form")
    sections = passages(analysis.song, *spans)
    page = show(replace(analysis, form=Form(sections, sections)).to_html())
    if len(spans) > 1:
        press(page, "Compare")
    return page


def test_a_pickup_does_not_put_a_comparison_a_bar_out(show):
    page = compared(show, "G|CDEF|GFED|AcBG|CDEF|GFED|AcBG", ("A", 0, 4), ("A", 4, 7))
    expect(page.locator(".verdict")).to_have_text(
        "The bars that are paired have the same notes. Bar 0 is cut."
    )


def test_a_comparison_follows_a_cut_an_insertion_a_new_key_and_a_new_octave(show):
    exposition = "CEG2|FDB,2|CG,EC|A,3B,|C/D/E/F/ GG|DF2A|GB/d/c2|B3G|E/F/E/D/ G2"
    recapitulation = "CEg2|FDB,2|A,3B,|C/D/E/F/ GG|^c/d/^c/d/ z2|G_B2d|ce/g/f2|e3c|A/_B/A/G/ c2"
    page = compared(show, f"{exposition}|{recapitulation}", ("A", 0, 9), ("A", 9, 18))
    expect(page.locator(".verdict")).to_have_text(
        "The bars that are paired have the same notes, with bars 15–18 a fourth higher. "
        "Bar 3 is cut. Bar 14 is added."
    )
    expect(page.locator(".pair .marked")).to_have_count(8)


def test_selected_bars_show_where_they_return(show):
    page = compared(show, "CEG2|FDB,2|c4|DF2A|FAc2|_BGE2|z4|CEG2|FDB,C", ("A", 0, 9))
    go_to(page, "1-2")
    keys(page, "r")
    expect(page.locator(".returns button")).to_have_text(["5–6 (100%)", "8–9 (92%)"])
    expect(page.locator(".verdict")).to_have_text(
        "They have the same notes, with the second a fourth higher."
    )
    go_to(page, "4")
    press(page, "Where does this return?")
    expect(page.locator(".returns")).to_contain_text("bar 4 does not return")


def test_a_laptop_opens_on_the_form_and_the_score_and_the_motifs_are_a_click_away(show):
    page = show()
    page.set_viewport_size({"width": 1280, "height": 560})
    show(report({f"Part {n}": form for n, form in enumerate(["AABB.A B", "CCCCCCCC", "BBBBAAAA"])}), False)
    for selector in ("#form", "#score [data-n='0']"):
        expect(page.locator(selector)).to_be_in_viewport()
    press(page, "Motifs")
    expect(page.locator("#whole-piece .blocks")).to_have_count(3)
    go_to(page, "8")
    expect(page.locator("#score .selected").first).to_be_in_viewport()


def test_space_presses_a_focused_button_and_no_control_is_many_tabs_away(show):
    page = show(analysed({"Piano": [chr(0x100 + index // 2) for index in range(80)]}).to_html())
    tab_to(page, "#loop")
    keys(page, "Space")
    expect(page.locator("#loop")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#play")).to_have_text("Play")
    assert page.locator(":is(button, select, input):not([tabindex='-1']):visible").count() < 25
    tab_to(page, ".choose")
    keys(page, "ArrowDown", "ArrowDown", "Space")
    expect(page.locator(".card").nth(2)).to_have_class("card chosen")


def test_a_loop_takes_up_another_part_and_play_goes_on_from_the_last_choice(show):
    page = show()
    page.click(".choose")
    press(page, "Loop")
    go_to(page, "7")  # only the strings play there
    press(page, "Play")
    assert struck_in(page, 1)
    choose(page, "Part", "Piano")
    assert not struck_in(page, 4)
    expect(page.locator("#play")).to_have_text("Stop")
    press(page, "Loop")
    page.mouse.click(*point(page, "#whole-piece .phrases", 3))
    struck_in(page, 6)
    press(page, "Play")
    assert struck_in(page, 0.5)
    expect(page.get_by_label("Go to bar")).to_have_attribute("placeholder", "3")


def test_a_stray_note_does_not_make_a_statement_of_its_part(show):
    song = analysed(FORMS).song
    strings = len(song.parts[0].notes)
    page = show(
        Patterns(song, "motif", [pattern(song, ([0, 1, 2, strings + 4], 0), ([8, 9, 10, 11], 5))]).to_html()
    )
    expect(page.locator(".part-counts")).to_have_text("Piano ×2")
    expect(page.get_by_role("button", name="Correct")).to_have_count(0)


def test_a_layer_that_was_not_sought_is_neither_shown_nor_saved(show):
    page = show(motivic.analyze(layers=["form"]).to_html())
    expect(page.locator("#whole-piece .sections")).to_be_visible()
    expect(page.locator("aside")).to_be_hidden()
    press(page, "Correct")
    file = saved_file(page)
    expect(page.locator(".tonalities, .cadences, #chord-names select")).to_have_count(0)
    assert file["sections"] and not {"patterns", "keys"} & set(file) and "motifs" not in file["parts"][0]


def test_a_free_performance_is_drawn_as_a_roll(show, monkeypatch):
    monkeypatch.setattr("motivic.report.song_page.engrave", lambda *_: None)
    page = show()
    expect(page.locator("#tab-tabs [aria-pressed=true]")).to_have_text("Piano roll")
    expect(page.locator(".card rect.marked")).to_have_count(4)
    press(page, "Compare")
    expect(page.locator(".side .note").first).to_be_visible()


def test_users_text_stays_text(show):
    analysis = analysed({HOSTILE: "AABB", "Bass": "CCCC"}, title=HOSTILE, names={"A": HOSTILE})
    song = replace(analysis.song, piece=replace(analysis.song.piece, doubts=(HOSTILE,)))
    sections = [replace(each, name=HOSTILE) for each in passages(song, (HOSTILE, 0, 2), ("B", 2, 4))]
    page = show(replace(analysis, song=song, form=Form(sections, [], HOSTILE)).to_html())
    for selector in ("h1", ".caution", ".part-heading", ".card .badge", "#form .name", "#form .badge"):
        expect(page.locator(selector).first).to_have_text(HOSTILE)
    for name in ("Correct", "Likeness", "Compare", "Hear all"):
        press(page, name)
    assert page.title().startswith(HOSTILE) and page.locator("img").count() == 0


def test_the_words_in_a_score_stay_text(show):
    page = show(Patterns(motivic.load_song(song_with_words(HOSTILE)), "motif", []).to_html())
    expect(page.locator("#score .words")).to_have_text([HOSTILE] * 4)
    assert page.locator("img").count() == 0


def test_an_excerpt_has_no_lyrics_and_restates_an_octave_sign_from_before_it(show):
    song = motivic.load_song(document(MARKED))
    page = show(Patterns(song, "motif", [pattern(song, ([0, 1], 0), ([3], 17))]).to_html())
    expect(page.locator("#score .words")).to_have_text(["la"])
    page.click(".choose")
    plain, raised = page.locator(".statement-row .drawing").all()
    expect(raised.locator(".staves > g > [href='#E510']")).to_have_count(1)
    expect(plain.locator(".marked")).to_have_count(2)
    expect(plain.locator(".words, [href='#E510']")).to_have_count(0)


@pytest.mark.parametrize("form", [".", "A", ". .."])
def test_the_smallest_pieces_still_show_and_play(show, form):
    analysis = analysed({"Piano": form}, pickup=1.0)
    page = show(analysis.to_html())
    press(page, "Likeness")
    press(page, "Play")
    assert struck_in(page, 0.5)
    assert page.get_by_text("No motif was found").count() == (form != "A")


def test_a_long_piece_is_reached_by_bar_number_and_zooms_about_the_cursor(show):
    analysis = analysed({"Piano": [chr(0x100 + index // 5 % 40) for index in range(1000)]})
    page = show(analysis.to_html())
    press(page, "Likeness")
    expect(page.locator("#roll")).to_contain_text("26 commonest of 40")
    go_to(page, "1001")
    assert "from 1 to 1000" in page.evaluate("document.getElementById('go-to').validationMessage")
    go_to(page, "700")
    keys(page, "Space", *"++++++++")
    struck_in(page, 0.5)
    expect(page.locator("#roll .cursor")).to_be_visible()
    expect(page.locator("#roll .ruler")).to_contain_text("701")
    page.locator(".roll").hover()
    page.mouse.wheel(-100_000, 0)
    expect(page.locator("#roll .ruler span").first).to_have_text("1")


def test_an_upbeat_that_the_score_counts_is_reached_by_its_number(show):
    analysis = motivic.analyze(strains([8, 8]).encode())
    page = show(analysis.to_html())
    go_to(page, "9")
    expect(page.locator("#status")).to_contain_text("Bar 9 ·")
    expect(page.locator("#go-to")).to_have_attribute("placeholder", "9")
    for section, mark in zip(analysis.sections, page.locator("#whole-piece .section").all(), strict=True):
        mark.hover()
        assert f"· {section.place.replace('-', '–')}" in mark.get_attribute("title")


def test_twelve_parts_fit_a_projector_and_a_doubled_one_shares_its_row(show):
    forms = [f"AA{a * 3}A{b * 2}" for a, b in product("ABC.", "ABC")]
    page = show(report({f"Part {number}": form for number, form in enumerate([*forms, forms[0]])}))
    expect(page.locator("#whole-piece .blocks .row-name").first).to_have_text("Part 0 +1")
    page.set_viewport_size({"width": 1024, "height": 768})
    expect(page.locator("#whole-piece .blocks")).to_have_count(12)
    expect(page.locator("#overview")).to_be_in_viewport(ratio=1)


def test_printing_gives_a_handout_without_controls(show):
    page = show()
    page.click(".choose")
    page.emulate_media(media="print", color_scheme="dark")
    expect(page.locator("#handout h2")).to_have_text(["Patterns", "The commonest motifs", "Score"])
    expect(page.locator("#handout .statement-row .marked")).to_have_count(12)
    expect(page.locator(".toolbar, main, .actions").locator("visible=true")).to_have_count(0)
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_handout_needs_no_colour_and_clips_no_name(show):
    page = show()
    press(page, "Correct")
    page.click(".choose")
    type_in(page, "Name", "Main theme")
    keys(page, "Enter", "Escape")
    page.emulate_media(media="print")
    expect(page.locator("#handout .pattern-label text")).to_have_text(["Main theme"] * 3)
    expect(page.locator("#handout .timeline .statement")).to_have_text(["Mt"] * 3)
    expect(page.locator("#handout .pattern-label path")).not_to_have_count(0)
    expect(page.locator("#handout .places").first).to_contain_text("Piano, bars")
    assert page.locator("#handout .card .badge").first.evaluate("(it) => it.scrollWidth <= it.clientWidth")


def test_a_handout_says_that_a_long_score_is_left_out(show):
    page = show(analysed({"Piano": "AB" * 100}).to_html())
    page.emulate_media(media="print")
    expect(page.locator("#handout .left-out")).to_contain_text("The score is left out")


def test_a_name_goes_to_all_returns_unless_it_is_numbered_or_meant_for_one(show):
    analysis = analysed(FORMS)
    sections = passages(analysis.song, ("A", 0, 2), ("A", 2, 4), ("A", 4, 8))
    page = show(replace(analysis, form=Form(sections, sections)).to_html())
    press(page, "Correct")
    for bar, name, is_for_one in ((1, "Verse", False), (3, "Verse 2", False), (5, "Last verse", True)):
        page.mouse.click(*point(page, "#whole-piece .sections", bar))
        if is_for_one:
            press(page, "Name only this one")
        type_in(page, "Name", name)
    expect(page.locator("#form .name")).to_have_text(["Verse", "Verse 2", "Last verse"])


def test_reports_share_a_notebook_without_meeting(show):
    frames = (analysed(FORMS, title=title)._repr_html_() for title in (HOSTILE, "Song"))
    page = show("<!doctype html>" + "".join(frames))
    first, second = page.frame_locator("iframe >> nth=0"), page.frame_locator("iframe >> nth=1")
    expect(first.locator("body.ready h1")).to_have_text(HOSTILE)
    press(first, "Play")
    expect(first.locator("#play")).to_have_text("Stop")
    expect(second.locator("#play")).to_have_text("Play")
    press(first, "Correct")
    with page.expect_download():
        press(first, "Save")


# Hearing


def test_a_bar_sounds_at_its_pitches_and_times(show):
    page = show(report(tempo=TempoMap(np.array([0.0, 6.0]), np.array([60.0, 120.0]))))
    choose(page, "Part", "Piano")
    go_to(page, "2")
    keys(page, "Enter")
    times, pitches = transcribe(page.evaluate("record()"))
    assert pitches == (53 + ARPEGGIO).tolist()
    assert times == pytest.approx([0, 0.5, 1, 1.5, 2, 2.25, 2.5, 2.75], abs=0.03)


def test_a_note_that_is_held_into_a_bar_is_played(show, tmp_path):
    tune = [(0, 2, 60, 80), (2, 6, 67, 80), (8, 4, 64, 80)]
    page = show(
        motivic.analyze(write_midi(tmp_path / "tied.mid", {"Flute": tune}), metre="4/4", downbeat=0).to_html()
    )
    go_to(page, "2")
    keys(page, "Enter")
    says(page, "Bar 2 · held over")
    assert transcribe(page.evaluate("record()")) == ([0], [67])


def test_a_statement_plays_alone_or_in_context(show):
    page = show()
    page.get_by_role("button", name="6", exact=True).click()
    expect(page.locator(".choose")).to_have_attribute("aria-pressed", "true")
    assert struck_in(page, 3) == [0, 0.25, 0.5, 0.75]
    page.get_by_role("button", name="In context").last.click()
    # Bars 5 to 7: the strings' three bars, and the piano's chord and arpeggio, less what they double.
    assert len(struck_in(page, 8)) == 24 + 5 + 8 - 4 - 2


def test_hear_all_names_each_statement_as_it_sounds(show):
    page = show()
    press(page, "Hear all")
    for number in (1, 2, 3):
        expect(page.get_by_role("status")).to_contain_text(f"{number} of 3")
        expect(page.locator(".statement-row").nth(number - 1)).to_have_attribute("aria-current", "true")
        struck_in(page, 1.6)
    expect(page.locator("#play")).to_have_text("Play")


def test_play_heeds_with_all_notes_even_for_one_track(show, tmp_path):
    tracks = {
        "Piano": accompaniment("        AAAA"),
        "Bass": [(4 * bar + 1.25, 1, 36, 80) for bar in range(12)],
    }
    page = show(motivic.analyze(write_midi(tmp_path / "late.mid", tracks), tracks=["Piano"]).to_html())
    press(page, "Play")
    # The piano's first note comes at once, and not after its eight bars' rest.
    assert struck_in(page, 1) == [0, 0.25, 0.5, 0.75, 1, 1.25]
    keys(page, "Escape", "t")
    go_to(page, "9")
    keys(page, "Space")
    assert struck_in(page, 1) == [0, 0.25, 0.5, 0.625, 0.75, 1, 1.25]


def test_stop_keeps_the_place_and_loop_repeats_the_phrase(show):
    page = show()
    bar = page.get_by_label("Go to bar")
    press(page, "Play")
    struck_in(page, 5)
    press(page, "Stop")
    expect(page.locator("#score .drawing-cursor")).to_be_visible()
    press(page, "Play")
    struck_in(page, 0.2)
    expect(bar).to_have_attribute("placeholder", "3")
    press(page, "Loop")
    says(page, "Phrase b · bars 3–4")
    for seconds, number in ((2, "4"), (2, "3"), (2, "4")):
        struck_in(page, seconds)
        expect(bar).to_have_attribute("placeholder", number)


def test_the_keys_do_not_depend_on_the_focus(show):
    page = show()
    tab_to(page, ".choose")
    keys(page, "Enter", "ArrowRight", "Enter")
    says(page, "Bar 2")
    expect(page.locator(".choose")).to_have_attribute("aria-pressed", "true")
    for key, speed in (("Space", "50%"), ("Escape", "75%")):
        press(page, "Hear all")
        choose(page, "Speed", speed)
        keys(page, key)
        expect(page.locator("#play")).to_have_text("Play")
    choose(page, "Part", "Piano")
    for key, text in [
        ("ArrowRight", "Bar 1 · Piano · Motif A"),
        ("Shift+ArrowRight", "Bars 1–2 · Piano · Motif A"),
        ("n", "Bar 6 · Piano · Motif A"),
        ("n", "Bars 1–2 · Piano · Motif A"),
        ("p", "Bar 6 · Piano · Motif A"),
        ("ArrowLeft", "Bar 5 · Piano · in no motif"),
    ]:
        keys(page, key)
        says(page, text)


def test_after_back_the_menu_says_the_speed_that_is_played(show):
    page = show()
    choose(page, "Speed", "50%")
    page.goto("about:blank")
    page.go_back()
    page.click(".choose")
    speed = float(page.get_by_label("Speed").input_value().strip("%")) / 100
    assert struck_in(page, 3)[1] == 0.25 / speed


def test_on_a_phone_touch_selects_and_zooms_and_stop_stays_in_sight(show):
    page = show()
    page.set_viewport_size({"width": 360, "height": 640})
    for name in ("Piano roll", "Fit"):
        page.get_by_role("button", name=name).tap()
    page.locator("#stage").evaluate("(stage) => stage.scrollIntoView()")
    touch(page, *([point(page, "#roll .ruler", bar)] for bar in (2, 3, 4, 5)))
    says(page, "Bars 2–5")
    expect(page.get_by_role("button", name="Stop")).to_be_in_viewport()
    touch(page, *([point(page, ".roll", 4.5 + way * reach) for way in (-1, 1)] for reach in (1, 2, 3)))
    page.wait_for_function("() => scroller.scrollWidth > 1.5 * scroller.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


# Correcting


def test_boundaries_are_moved_added_and_removed_and_still_tile_the_piece(show):
    page = show()
    press(page, "Correct")
    page.mouse.move(*point(page, "#whole-piece .sections", 4.5))
    page.mouse.down()
    page.mouse.move(*point(page, "#whole-piece .sections", 1.5), steps=3)
    page.mouse.up()
    says(page, "Section B · bars 2–8")
    press(page, "Start the section a bar later")
    type_in(page, "Name", "chorus")
    keys(page, "Enter")
    go_to(page, "6")
    press(page, "Start a section at bar 6")
    press(page, "Varied")
    go_to(page, "7")
    press(page, "Join to the phrase before")
    file = saved_file(page)
    assert bounds(file["sections"]) == [("A", 0, 2), ("B", 2, 5), ("C", 5, 8)]
    assert [(each["name"], each["varied"]) for each in file["sections"][1:]] == [
        ("chorus", False),
        (None, True),
    ]
    assert [span[1:] for span in bounds(file["phrases"])] == [(0, 2), (2, 5), (5, 8)]
    for _ in range(6):
        keys(page, "Control+z")
    expect(page.locator("#form li")).to_have_text(["A1–4", "B5–8"])
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    press(page, "Redo")
    expect(page.locator("#form li")).to_have_text(["A1", "B2–8"])


def test_a_moved_boundary_keeps_its_upbeat(show):
    analysis = analysed(FORMS)
    first, second = passages(analysis.song, ("A", 0, 4), ("B", 4, 8))
    sections = [replace(first, end=15.0), replace(second, start=15.0)]
    page = show(replace(analysis, form=Form(sections, sections)).to_html())
    press(page, "Correct")
    page.locator("#form button").last.click()
    press(page, "Start the section a bar later")
    says(page, "Section B · bars 6–8")
    file = saved_file(page)
    assert bounds(file["sections"]) == bounds(file["phrases"]) == [("A", 0, 4.75), ("B", 4.75, 8)]


def test_a_statement_is_struck_out_and_leaving_asks_first(show):
    page = show()
    press(page, "Correct")
    page.click(".choose")
    page.get_by_role("button", name="Strike out", exact=True).nth(1).click()
    expect(page.locator(".summary")).to_have_text("2 statements · 4 notes")
    assert asks_before_reload(page)
    (theme,) = saved_file(page)["patterns"]
    assert [each["bar"] for each in theme["statements"]] == [1, 6]
    assert [notes[0] for notes in theme["occurrences"]] == [[0, 48], [20, 53]]
    assert not asks_before_reload(page)


def test_a_repeated_bar_is_corrected_once_and_the_download_is_read_back(show, tmp_path):
    (tune := tmp_path / "reel.abc").write_text(REEL)
    page = show(motivic.analyze(tune).to_html())
    press(page, "Correct")
    go_to(page, "1-2")
    choose(page, "Move to motif", "A new motif")
    type_in(page, "Name", "主题 <b>")
    keys(page, "Enter")
    go_to(page, "4")
    press(page, "Start a section at bar 4")
    download = saved(page)
    download.save_as(file := tmp_path / download.suggested_filename)
    assert file.name == "reel.labels.json"
    for corrected in (motivic.analyze(tune, labels=tmp_path), motivic.load_analysis(file)):
        assert corrected.method == "labels"
        assert [bar for bar, name in enumerate(corrected.parts[0].labels) if name == "主题 <b>"] == [
            0,
            1,
            4,
            5,
        ]
        assert {12, 28} <= {section.start for section in corrected.sections}
    with pytest.raises(motivic.MotivicError, match="choose another name"):
        corrected.save(file)
    # As `train` and `evaluate` read it.
    ((_, labels),), failures = labelled_songs([tmp_path], tmp_path, {})
    assert (list(map(list, labels)), failures) == ([list(corrected.parts[0].labels)], [])


def test_the_users_own_labels_are_never_doubtful(show):
    page = show(report(method="labels", doubtful=[0, 5], names={"A": "riff"}))
    press(page, "Motifs")
    expect(page.locator(".title").first).to_have_text("Motif riff")
    expect(page.locator("main")).not_to_contain_text("doubtful")


def test_a_typed_name_is_taken_up_by_the_click_that_leaves_its_field(show):
    page = show()
    press(page, "Correct")
    page.locator("#form button").last.click()
    type_in(page, "Letter", "A")
    type_in(page, "Name", "trio")
    press(page, "Varied")
    says(page, "Section A′ trio · bars 5–8")
    assert saved_file(page)["form"] is None


@pytest.mark.parametrize("typed", ["", "verse"])
@pytest.mark.parametrize("by", ["tap", "click"])
def test_the_controls_act_on_what_was_selected_last_while_a_field_had_the_keyboard(show, by, typed):
    analysis = analysed(FORMS)
    sections = passages(analysis.song, ("A", 0, 2), ("B", 2, 4), ("C", 4, 6), ("D", 6, 8))
    page = show(replace(analysis, form=Form(sections, sections)).to_html())
    press(page, "Correct")
    marks, words = page.locator("#whole-piece .section"), page.locator("#form button")
    getattr(marks.nth(1), by)()
    type_in(page, "Name", typed, by)
    getattr(marks.nth(3), by)()
    getattr(page.get_by_role("button", name="Join to the section before"), by)()
    type_in(page, "Name", "coda", by)
    getattr(words.first, by)()
    type_in(page, "Name", "intro", by)
    expect(words).to_have_text(["Aintro1–2", f"B{typed}3–4", "Ccoda5–8"])


def test_a_name_is_saved_and_guarded_while_it_is_still_being_typed(show):
    page = show()
    press(page, "Correct")
    page.locator("#form button").last.click()
    type_in(page, "Name", "tri")
    with page.expect_download() as download:
        keys(page, "Control+s")
    assert json.loads(download.value.path().read_text())["sections"][1]["name"] == "tri"
    keys(page, "o")
    says(page, "Section B trio · bars 5–8")
    assert asks_before_reload(page)


def test_typing_is_one_correction_which_escape_takes_back(show):
    page = show()
    press(page, "Correct")
    page.locator("#whole-piece .block").first.click()
    blocks = page.locator("#whole-piece .blocks").first
    # On the way, the motif has the name of another.
    type_in(page, "Name", "Bass")
    keys(page, "Enter")
    expect(blocks).to_have_text("PianoBass×2B×2BassB")
    expect(page.get_by_label("Move to motif")).to_contain_text("Motif Bass")
    type_in(page, "Name", "B")
    keys(page, "Escape")
    expect(blocks).to_have_text("PianoBass×2B×2BassB")
    keys(page, "Control+z")
    expect(blocks).to_have_text("PianoA×2B×2AB")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()


def test_a_field_stays_while_hear_all_moves_on_and_the_buttons_follow(show):
    page = show()
    press(page, "Correct")
    press(page, "Hear all")
    type_in(page, "Name", "ope")
    struck_in(page, 1.6)
    page.keyboard.type("ning")
    press(page, "Strike out this statement")
    says(page, "Pattern opening · struck out · Piano · bar 2 · a fourth higher")


def test_a_change_of_speed_does_not_select_a_section_that_is_gone(show):
    page = show()
    press(page, "Correct")
    page.locator("#form button").last.click()
    press(page, "Join to the section before")
    choose(page, "Speed", "50%")
    says(page, "Section A · bars 1–8")


def test_keys_go_through_a_menu_of_corrections_and_only_enter_takes_one(show):
    page = show()
    press(page, "Correct")
    go_to(page, "1")
    tab_to(page, "#editor select")
    keys(page, "ArrowDown", "ArrowDown", "ArrowUp", "Enter", "ArrowDown", "ArrowDown", "a")
    says(page, "Bar 1 · Piano · Motif A")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    keys(page, "Enter")
    says(page, "Bar 1 · Piano · Motif M1")


def test_a_grip_is_dragged_by_touch(show):
    page = show()
    press(page, "Correct")
    touch(page, *([point(page, "#whole-piece .sections", bar)] for bar in (4.5, 5.5, 6.5)))
    says(page, "Section B · bars 7–8")


def test_a_corrected_form_keeps_what_still_holds_of_each_section(show):
    analysis = analysed(FORMS, two_bar="B")
    found = passages(analysis.song, ("A", 0, 2), ("A", 2, 4), ("B", 4, 6), ("A", 6, 8))
    keys_and_shifts = zip(found, "CGDF", (0, -5, 0, 5), strict=True)
    sections = [replace(each, key=f"{key} major", semitones=shift) for each, key, shift in keys_and_shifts]
    analysis = replace(analysis, form=Form(sections, found))
    page = show(analysis.to_html())
    press(page, "Correct")
    page.locator("#form button").nth(2).click()
    type_in(page, "Name", "trio")
    file, expected = saved_file(page), analysis.to_dict()
    expected["sections"][2]["name"] = "trio"
    assert (file["sections"], file["phrases"]) == (expected["sections"], expected["phrases"])
    assert [motif["length_bars"] for motif in file["parts"][0]["motifs"]] == [1, 2]

    # The second A becomes the first. How the third section lies to it was never measured.
    type_in(page, "Letter", "A")
    page.locator("#form button").first.click()
    type_in(page, "Letter", "X")
    assert [each.get("semitones") for each in saved_file(page)["sections"]] == [0, 0, None, -2]
    page.locator("#form button").last.click()
    press(page, "Start the section a bar later")
    *_, mixed, last = saved_file(page)["sections"]
    assert bounds([mixed, last]) == [("A", 4, 7), ("A", 7, 8)] and last["semitones"] == -2
    assert "start_seconds" not in last
    says(page, "Section A · bar 8 · F major")


def test_statements_are_described_against_a_figure_that_is_not_struck_out(show, tmp_path):
    bars = "CDEF|GABc|FGA_B|DEFG|ABcd|CDEG"
    analysis = motivic.analyze(f"X:1\nM:4/4\nL:1/4\nK:C\n{bars}|]\n".encode(), layers="form")
    shifts = (0, 7, 5, 2, 9, 0)
    theme = pattern(analysis.song, *((range(4 * bar, 4 * bar + 4), by) for bar, by in enumerate(shifts)))
    for bar, variation in ((3, {"tonal": True}), (4, {"tonal": True}), (5, {"changed_intervals": 1})):
        theme.statements[bar] = replace(theme.statements[bar], relation=Relation(shifts[bar], **variation))
    page = show(replace(analysis, patterns=[theme]).to_html())
    press(page, "Correct")
    page.click(".choose")
    relations = page.locator(".statement-row:not(.struck) .relation")
    press(page, "Strike out")
    scale = "adjusted to the scale"
    words = ["exact", "a tone lower", f"a fourth lower, {scale}", f"a tone higher, {scale}"]
    expect(relations).to_have_text([*words, "a fifth lower, 1 interval changed"])
    (file,) = saved_file(page)["patterns"]
    assert [each["relation"]["words"] for each in file["statements"]] == relations.all_text_contents()
    assert [each["relation"]["transposition"] for each in file["statements"]] == [0, -2, -5, 2, -7]
    assert (file["figure"], file["start_seconds"]) == (0, [2, 4, 6, 8, 10])

    # Only variants of the old figure are left.
    press(page, "Strike out")
    press(page, "Strike out")
    expect(relations).to_have_text(["exact", "a fifth higher", "varied"])
    _, same, other = saved_file(page)["patterns"][0]["statements"]
    assert same["relation"] == Relation(7).to_dict() and other["relation"] == {"words": "varied"}
    saved(page).save_as(file := tmp_path / "struck.json")
    (theme,) = motivic.load_analysis(file, analysis.song).patterns
    assert [str(each.relation) for each in theme.statements[:2]] == ["exact", "a fifth higher"]
    press(page, "Restore")
    expect(relations.nth(1)).to_have_text(f"a tone higher, {scale}")


def test_after_any_corrections_the_form_tiles_the_piece(show, tmp_path):
    (tune := tmp_path / "reel.abc").write_text(
        REEL.replace("|]", "|[1CDEF|G4:|[2GFED|C4|]").replace(":|c", "::c")
    )
    page = show(motivic.analyze(tune).to_html())
    press(page, "Correct")
    random, controls = np.random.default_rng(1), page.locator("#editor-controls button:enabled")
    for bar in random.choice([2, 3, 4, 5, 6, 9, 10, 11], 30):
        keys(page, "g", *str(bar), "Enter")
        controls.nth(int(random.integers(controls.count()))).click()
    file = saved_file(page)
    levels = [
        np.array([span[1:] for span in bounds(file[name])]) for name in ("divisions", "sections", "phrases")
    ]
    assert set(levels[0].flat) <= set(levels[1].flat) <= set(levels[2].flat)
    for starts, ends in (level.T for level in levels):
        assert [*starts, len(file["bars"])] == [0, *ends] and (starts < ends).all()


def test_divisions_are_listed_as_the_score_has_them_on_the_page_and_on_paper(show, tmp_path):
    page = show(minuet(tmp_path).to_html())
    rows = ["Aminuet1–4C major|:a1–2:||:b3–4:|", "Btrio5–8G major|:c5–6:||:d7–8:|", "Aminuet1–4 againC major"]
    expect(page.locator("#form p")).to_have_text(["Minuet and trio", REASON])
    expect(page.locator("#form .of-divisions > li")).to_have_text(rows)
    expect(page.locator("#score .rehearsal-mark")).to_have_text(["Aminuet · 1", "b 3", "Btrio · 5", "d 7"])
    page.locator("#whole-piece .division").nth(1).tap()
    says(page, "Division B trio · bars 5–8 · G major")
    page.emulate_media(media="print")
    expect(page.locator("#handout .form p")).to_have_text(["Minuet and trio", REASON])
    expect(page.locator("#handout .of-divisions > li")).to_have_text(rows)


def test_the_page_counts_second_endings_and_stray_upbeats_as_the_summary_does(show):
    analysis = with_two_endings()
    assert [each.place for each in analysis.divisions[2:]] == ["bars 6-9"] * 2
    rows = ["|:Afirst part1–5:|C majora1–2b3–5", "|:Bsecond part6–9:|C major"]
    expect(show(analysis.to_html()).locator("#form .of-divisions > li")).to_have_text(rows)


def test_divisions_are_corrected_and_a_reason_lasts_only_while_it_is_true(show, tmp_path):
    page, reason = show(minuet(tmp_path).to_html()), "#form .reason"

    def read_back():
        saved(page).save_as(file := tmp_path / "minuet.labels.json")
        return motivic.analyze(tmp_path / "minuet.abc", labels=file)

    press(page, "Correct")
    page.locator("#whole-piece .division").nth(1).click()
    type_in(page, "Name", "musette")
    again = read_back()
    assert (again.divisions[1].name, again.form_reason) == ("musette", REASON)
    press(page, "Start the division a bar later")
    expect(page.locator(reason)).to_have_count(0)
    again = read_back()
    assert [each.start / 3 for each in again.divisions] == [0, 9, 16]
    assert 27 in {each.start for each in again.sections} & {each.start for each in again.phrases}
    assert (again.form_name, again.form_reason) == ("minuet and trio", None)
    keys(page, "Control+z")
    expect(page.locator(reason)).to_have_text(REASON)

    page.locator("#whole-piece .section").last.click()
    press(page, "Start a division at bar 3")
    expect(page.locator("#form p")).to_have_count(0)
    keys(page, "Escape")
    type_in(page, "Name of the form", "suite")
    again = read_back()
    assert (again.form_name, again.form_reason, again.cautions) == ("suite", None, [])
    assert [each.label for each in again.divisions] == list("ACBAC")


# Harmony


@pytest.fixture
def reel(tmp_path):
    """Bars 1-4, played twice, are in C with a half cadence. The rest is in a doubtful G, and closes."""
    (tune := tmp_path / "reel.abc").write_text(REEL)
    analysis = motivic.analyze(tune, layers=["harmony"])
    home, away = Key(0, "major"), Key(1, "major")

    def at(start, end=None, confidence=0.9):
        ending = {"end": end, "end_seconds": end / 2} if end else {}
        return {"bar": 1, "start": start, "start_seconds": start / 2, "confidence": confidence} | ending

    opening = [(0, "major", 0, home), (7, "dominant seventh", 1, home), (2, "dominant seventh", 0, home)]
    closing = [(0, "major", 0, away), (2, "major", 4, away), (2, "dominant seventh", 0, away)]
    bars = 2 * [*opening, (7, "major", 0, home)] + [*closing, (7, "major", 0, away)]
    names = ("symbol", "numeral", "root", "quality", "inversion")
    values = [(chord_symbol(*chord), roman_numeral(*chord), *chord[:3]) for chord in bars]
    harmony = replace(
        analysis.harmony,
        key=home,
        keys=(LocalKey(**at(0, 32), key=home), LocalKey(**at(32, 48, 0.4), key=away)),
        chords=[
            Chord(**at(4 * bar, 4 * bar + 4), **dict(zip(names, own, strict=True)))
            for bar, own in enumerate(values)
        ],
        cadences=[
            Cadence(**at(start), type=kind, key=key)
            for start, kind, key in ((12, "HC", home), (28, "HC", home), (44, "PAC", away))
        ],
    )
    return replace(analysis, harmony=harmony)


def under_the_staves(page, kind=":not(.reminder)", within="#score"):
    labels = page.locator(f"{within} .under-staff{kind}")
    texts = labels.evaluate_all(
        "all => all.map(g => [...g.querySelectorAll('text')].map(t => t.textContent))"
    )
    return " ".join("".join(parts).strip() for parts in texts)


def test_keys_and_cadences_are_heard_and_numerals_are_shown_and_printed_when_asked_for(show, reel):
    page = show(reel.to_html())
    expect(page.locator("#whole-piece .mark.key")).to_have_text(["C major", "G major?"])
    expect(page.locator("#whole-piece .mark.cadence")).to_have_text(["HC", "HC", "PAC"])
    page.tap("#whole-piece .key.unsure")
    says(page, "G major, in doubt · bars 5–8")
    assert len(struck_in(page, 9)) == 13
    page.click("#whole-piece .cadence.perfect")
    says(page, "Perfect authentic cadence in G major · bar 8, beat 1")
    assert struck_in(page, 8) == [0.5 * beat for beat in range(5)]  # with the bar that leads to it
    assert under_the_staves(page) == ""
    choose(page, "Under the staves", "Chord symbols")
    assert under_the_staves(page, ".chord") == "C G7/B D7 G C G/D D7 G"
    choose(page, "Under the staves", "Roman numerals")
    assert under_the_staves(page, ".key:not(.reminder)") == "C: G?:"
    upper, lower = (
        page.locator("#score .chord").nth(1).get_by_text(n, exact=True).bounding_box() for n in "65"
    )
    assert upper["x"] == pytest.approx(lower["x"], abs=1) and upper["y"] < lower["y"]
    page.emulate_media(media="print")
    expect(page.locator("#handout .under-staff.cadence text")).to_have_text(["HC", "PAC"])
    assert under_the_staves(page, ".chord", "#handout") == "I V65 V7/V V IV V(64) V7 I"


def test_a_key_is_corrected_by_keys_and_its_numerals_follow_as_python_names_them(show, reel, tmp_path):
    page = show(reel.to_html())
    choose(page, "Under the staves", "Roman numerals")
    press(page, "Correct")
    go_to(page, "3")
    choose(page, "New key", "G major")
    expect(page.locator("#whole-piece .mark.key")).to_have_text(["C major", "G major"] * 2)
    tab_to(page, "[aria-label='Start the key a chord earlier']")
    keys(page, "Enter")
    says(page, "G major · bars 2–4")
    choose(page, "Key", "E♭ minor")
    shown = under_the_staves(page, ".chord")
    saved(page).save_as(tmp_path / "reel.labels.json")
    again = motivic.analyze(tmp_path / "reel.abc", labels=tmp_path)
    starts = [(str(each.key), each.start) for each in again.keys]
    assert starts == [("C major", 0), ("E♭ minor", 4), ("C major", 16), ("E♭ minor", 20), ("G major", 32)]
    assert shown == " ".join(chord.numeral for chord in again.chords if not 16 <= chord.start < 32)
    assert [str(cadence.key) for cadence in again.cadences] == ["E♭ minor", "E♭ minor", "G major"]
    press(page, "Remove this key")
    expect(page.locator("#whole-piece .mark.key")).to_have_text(["C major", "G major"])
    keys(page, *["Control+z"] * 4)
    assert under_the_staves(page, ".chord") == "I V65 V7/V V IV V(64) V7 I"


def test_chords_and_cadences_are_corrected_by_touch_in_every_playing(show, reel, tmp_path):
    page = show(reel.to_html())
    choose(page, "Under the staves", "Roman numerals")
    press(page, "Correct")
    page.locator("#score .under-staff.chord").nth(1).tap()
    press(page, "Remove this chord")
    go_to(page, "2")
    choose(page, "Chord in this bar", "Beat 3: add")
    choose(page, "Root", "A · V/ii")
    choose(page, "Quality", "minor")
    says(page, "vi in C major · Am · bar 2, beat 3")
    go_to(page, "2")
    choose(page, "Cadence in this bar", "Beat 3: add")
    choose(page, "Type of cadence", "Deceptive cadence")
    page.locator("#whole-piece .mark.cadence").nth(1).tap()
    press(page, "Remove this cadence")
    box = page.locator("#whole-piece .tonalities .track").bounding_box()
    touch(page, *([(box["x"] + box["width"] * bar / 12, box["y"] + 9)] for bar in (8, 9, 10)))
    says(page, "G major, in doubt · bars 7–8")
    saved(page).save_as(tmp_path / "reel.labels.json")
    again = motivic.analyze(tmp_path / "reel.abc", labels=tmp_path)
    assert [(chord.symbol, chord.start) for chord in again.chords if chord.root == 9] == [
        ("Am", 6),
        ("Am", 22),
    ]
    assert [(each.type, each.start) for each in again.cadences] == [("DC", 6), ("DC", 22), ("PAC", 44)]
    assert [key.start for key in again.keys] == [0, 40]
    press(page, "Remove this key")
    press(page, "Mark the piece as atonal")
    expect(page.locator(".tonalities, .cadences, .under-staff, #chord-names select")).to_have_count(0)


# Search hits


def test_a_hit_shows_its_bar_numbers_and_marks_and_plays_its_matching_notes(show):
    notes = np.array(
        [(100 + beat, 1, pitch, 80) for beat, pitch in enumerate([60, 64, 67, 72, 70, 65, 62, 59])], float
    )
    query = Passage(HOSTILE, HOSTILE, notes, np.array([100, 104]))
    hit = Passage("b", "", notes, np.array([100, 104, 108]), marked=np.arange(8) // 3 == 1, numbers=(26, 27))
    # A tone higher, but for its last note.
    alike = Passage("a", "", notes[:4] + np.outer([2, 2, 2, 4], [0, 0, 1, 0]), query.edges)
    page = show(render_hits("Hits", query, [alike, hit], 2))
    expect(page.locator("h2")).to_have_text([HOSTILE, "a", "b"])
    expect(page.locator(".hit").nth(1).locator(".marked")).to_have_count(3)
    expect(page.locator(".hit").last.locator(".bar-number")).to_have_text(["26", "27"])
    expect(page.locator(".hit").last.locator(".marked")).to_have_count(3)
    press(page, "Alone")
    times, pitches = transcribe(page.evaluate("record()"))
    assert (pitches, times) == ([72, 70, 65], pytest.approx([0, 0.5, 1], abs=0.03))


def test_hits_are_heard_by_touch_and_by_keys(show):
    notes = np.array([(beat, 1, 60 + beat, 80) for beat in range(4)], float)
    query, *hits = (Passage(name, "", notes, np.array([0, 4])) for name in ("query", "a", "b"))
    page = show(render_hits("Hits", query, hits, 2))
    page.locator(".drawing").nth(1).tap()
    says(page, "a")
    for key, heading in (("n", "b"), ("ArrowRight", "query"), ("p", "b"), ("Escape", "")):
        keys(page, key)
        says(page, heading)
    tab_to(page, ".hit:last-child button")
    keys(page, "Enter")
    says(page, "b")


# Firefox


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no firefox on the PATH")
    (file := tmp_path / "page.html").write_text(report(), encoding="utf-8")
    firefox = Firefox(program, tmp_path)
    try:
        firefox.connect()
        firefox.send("SetTimeouts", implicit=20_000)
        firefox.send("Navigate", url=file.as_uri())
        firefox.text("body.ready")
        firefox.run(STUDIO)
        yield firefox
    finally:
        firefox.close()


def test_firefox_draws_plays_corrects_and_saves(firefox):
    firefox.click(".place:nth-of-type(2)")
    assert firefox.text("#status") == "Pattern A · 2 of 3 · Piano · bar 2 · a fourth higher"
    assert firefox.run("return document.querySelector('#score .marked').getBoundingClientRect().width") > 4
    times, pitches = transcribe(firefox.run("return record()"))
    assert (pitches, times) == ([53, 60, 65, 69], pytest.approx([0, 0.25, 0.5, 0.75], abs=0.04))

    firefox.click("#go-to")
    firefox.press(SHIFT + TAB * 2)
    assert firefox.run("return document.activeElement.ariaLabel") == "Speed"
    for key, label in ((" ", "Stop"), (" ", "Play")):
        firefox.press(key)
        assert firefox.text("#play") == label
    firefox.click("#correct")
    firefox.click("#form li:last-child button")
    firefox.click("[aria-label='Start the section a bar earlier']")
    firefox.click("#editor label:last-of-type input")
    firefox.press("trio")
    firefox.press(CONTROL + "s")
    file = json.loads(wait_for_file(firefox.folder / "song.labels.json").read_text())
    assert bounds(file["sections"]) == [("A", 0, 3), ("B", 3, 8)] and file["sections"][1]["name"] == "trio"

    firefox.click("[aria-label='Rows of motifs']")
    firefox.click("#whole-piece .block")
    firefox.click("#editor input")
    firefox.press(TAB + DOWN * 2)
    assert firefox.text("#status") == "Bars 1–2 · Piano · Motif A"
    firefox.press(ENTER)
    assert firefox.text("#status") == "Bars 1–2 · Piano · Motif B"


STRAINS = "DFAF GBdB|AFDF E2CE|DFAd cABc|dBAF D4|", "f2af g2bg|fdec dBAF|GABc defg|aged cAFE|"


def tune_book(folder):
    """A reel, the same with its strains swapped and a tone higher, and a stranger."""
    first, second = STRAINS
    tunes = {
        "Mill": f"K:D\n|:{first[:-1]}:|{second}",
        HOSTILE: f"K:D transpose=2\n{second}{first}",
        "Pond": "K:C\nC4 G4|c2B2 A2G2|E8|F2A2 c2e2|G8|C8|",
    }
    book = folder / "book.abc"
    book.write_text("".join(f"X:1\nT:{name}\nM:4/4\nL:1/8\n{body}\n\n" for name, body in tunes.items()))
    return motivic.families(book).to_html()


def test_a_cluster_stands_bar_under_bar_and_plays_its_shared_passages(show, tmp_path):
    page = show(tune_book(tmp_path))
    expect(page.locator("#name")).to_have_text("Mill")
    expect(page.locator("#members li").nth(1)).to_contain_text(HOSTILE)
    expect(page.locator("#members li").nth(1)).to_contain_text("shown 2 semitones lower")
    typical, other = page.locator(".stack").first.locator(".drawing").all()
    numbers = [line.locator(".bar-number").all() for line in (typical, other)]
    assert [[each.text_content() for each in own[:2]] for own in numbers] == [["1", "2"], ["5", "6"]]
    assert numbers[0][1].bounding_box()["x"] == pytest.approx(numbers[1][1].bounding_box()["x"], abs=2)
    assert other.locator(".marked").count() == other.locator("[data-n]").count() > 8

    press(page, "5–8 = 1–4")
    says(page, f"{HOSTILE}, bars 5–8")
    assert transcribe(page.evaluate("record()"))[1][:5] == [62, 66, 69, 66, 67]


def test_a_tune_is_found_by_name_and_followed_through_its_repeat(show, tmp_path):
    page = show(tune_book(tmp_path))
    press(page, "Hear")
    page.evaluate("advance(9)")
    cursor, line = page.locator(".drawing-cursor").bounding_box(), page.locator(".drawing").first
    assert cursor["x"] < line.locator(".bar-number").nth(1).bounding_box()["x"]

    type_in(page, "Find a tune", "POND")
    keys(page, "Enter")
    expect(page.locator("#name")).to_have_text("Pond")
    expect(page.locator("#legend")).to_contain_text("in no cluster", use_inner_text=True)
    expect(page.locator("#play")).to_have_text("Play")
    page.locator("#nearest button").first.click()
    expect(page.locator("#name")).to_have_text("Mill")


def test_the_box_that_finds_a_tune_takes_typing_and_lets_the_keyboard_go(show, tmp_path):
    page = show(tune_book(tmp_path))
    box, groups = page.get_by_label("Find a tune"), page.locator("#groups button")
    type_in(page, "Find a tune", "pon t", "tap")
    keys(page, "Backspace")
    expect(box).to_have_value("pon ")
    expect(groups).to_have_text(["Pond"])
    keys(page, "Tab", "Enter")
    expect(page.locator("#name")).to_have_text("Pond")
    keys(page, "Shift+Tab", "Escape", "p")
    expect(groups).to_have_count(2)
    expect(page.locator("#name")).to_have_text("Mill")
    type_in(page, "Find a tune", "pond")
    keys(page, "Enter", "Space")
    says(page, "Pond")


def test_tunes_beyond_the_room_for_staves_stand_under_them_as_rolls(show, tmp_path, monkeypatch):
    monkeypatch.setattr("motivic.report.families_page.MOST_ENGRAVED_NOTES", 1)
    page = show(tune_book(tmp_path))
    staff, roll = page.locator(".stack").first.locator(".drawing").all()[:2]
    expect(roll).to_have_attribute("aria-label", "Piano roll")
    numbers = [line.locator(".bar-number").nth(1) for line in (staff, roll)]
    left, right = (number.bounding_box()["x"] for number in numbers)
    assert [number.text_content() for number in numbers] == ["2", "6"] and abs(left - right) < 2
    roll.locator(".paper").nth(1).tap(position={"x": 5, "y": 2})
    struck_in(page, 0.3)
    assert roll.locator(".drawing-cursor").bounding_box()["x"] > right
