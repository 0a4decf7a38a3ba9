"""The three levels of the form, with its name and its reason, in all that users see and store."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import symusic
from reporting import REASON, analysed, minuet, passages, with_two_endings

import motivic
from motivic.layers.form import Form


def form_lines(analysis, full=False):
    return re.search(r"(?s)Form:.*?\n\n", analysis.summary(full))[0].splitlines()[:-1]


def with_form(name, sections, divisions=()):
    """A piece without repeat signs, and its passages as for `passages`."""
    analysis = analysed({"Piano": "A" * sections[-1][2]})
    sections, divisions = (passages(analysis.song, *each) for each in (sections, divisions))
    return replace(analysis, form=Form(sections, sections, name, divisions))


@pytest.fixture
def edited(tmp_path):
    """Reads the minuet's analysis file back, after a change to it."""

    def edited(change):
        change(file := minuet(tmp_path).to_dict())
        (tmp_path / "edited.json").write_text(json.dumps(file))
        analysis = motivic.analyze(tmp_path / "minuet.abc", labels=tmp_path / "edited.json")
        levels = [bars(each) for each in (analysis.divisions, analysis.sections, analysis.phrases)]
        assert set(levels[0]) <= set(levels[1]) <= set(levels[2])
        for level in analysis.divisions, analysis.sections, analysis.phrases:
            assert [*(each.start for each in level), 60] == [0, *(each.end for each in level)]
        return analysis

    return edited


def bars(level):
    return [each.start / 3 for each in level]


def move(level, index, bar):
    level[index - 1]["end"] = level[index]["start"] = 3 * bar


# The summary


def test_a_summary_has_a_row_for_each_division_and_signs_for_repeats(tmp_path):
    assert form_lines(minuet(tmp_path)) == [
        "Form: minuet and trio, A B A",
        f"  {REASON}",
        "  A minuet  1-4  C major, |: a 1-2 :| |: b 3-4 :|",
        "  B trio    5-8  G major, |: c 5-6 :| |: d 7-8 :|",
        "  A minuet  1-4  C major, da capo",
    ]


def test_a_divisions_last_section_has_both_of_its_endings():
    assert re.search(r"first part +1-5 :\| .*a 1-2; b 3-5", form_lines(with_two_endings())[1])


def test_a_repeat_that_is_written_out_gets_no_more_letters():
    sections = [(label, 2 * at, 2 * at + 2) for at, label in enumerate("AABCBCDDD")]
    assert form_lines(with_form(None, sections)) == [
        "Form: |: A :| |: B C :| |: D :|×3",
        "  Bars: A 1-2 and 3-4; B 5-6 and 9-10; C 7-8 and 11-12; D 13-18 (3 times)",
    ]


def test_many_variations_are_summed_up_unless_all_are_asked_for():
    names = ["theme", *(f"variation {number}" for number in range(1, 13))]
    divisions = [("A", 2 * at, 2 * at + 2, name) for at, name in enumerate(names)]
    analysis = with_form("variations", [("AB"[at % 2], at, at + 1) for at in range(26)], divisions)
    assert form_lines(analysis) == [
        "Form: variations",
        "  A theme          1-2   a 1; b 2",
        "  variations 1-12  3-26  2 bars each",
    ]
    assert "  A variation 12  25-26  a 25; b 26" in form_lines(analysis, full=True)


# Files


def test_the_analysis_file_has_every_level_and_opens_whole(tmp_path):
    stored = json.loads(minuet(tmp_path).save(tmp_path / "minuet.json").read_text())
    assert (stored["form"], stored["form_reason"]) == ("minuet and trio", REASON)
    places = [(each["label"], each["bar"], each["name"]) for each in stored["divisions"]]
    assert places == [("A", 1, "minuet"), ("B", 5, "trio"), ("A", 1, "minuet")]
    again = motivic.load_analysis(tmp_path / "minuet.json").to_dict()
    assert [key for key in stored if "form" in key or key[-4:] == "ions" if again[key] != stored[key]] == []


def test_scores_markers_tables_and_plots_name_the_divisions(tmp_path):
    analysis, titles = minuet(tmp_path), ["A minuet: a", "b", "B trio: c", "d"]
    score = analysis.save(tmp_path / "marked.musicxml").read_text()
    assert re.findall(r"<rehearsal[^>]*>([^<]*)", score) == titles
    markers = [each.text for each in symusic.Score(analysis.save(tmp_path / "labels.mid")).markers]
    played = "A minuet: a, a, b, b, B trio: c, c, d, d, A minuet: a, b"
    assert ", ".join(text for text in markers if not text.startswith("Motivic")) == played
    with analysis.save(tmp_path / "bars.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["in_division"], row["in_section"]) for row in rows[7:9]] == [
        ("A minuet", "b"),
        ("B trio", "c"),
    ]
    assert "B trio" in analysis.save_figures(tmp_path, "svg")[1].read_text()


# Corrections


def test_a_division_follows_its_sections_and_the_reason_goes(edited):
    analysis = edited(lambda file: move(file["sections"], 4, 9))
    assert bars(analysis.divisions) == [0, 9, 16] and 8 not in bars(analysis.sections)
    assert (analysis.form_name, analysis.form_reason) == ("minuet and trio", None)


def test_a_section_is_split_where_a_division_is_made_to_start(edited):
    analysis = edited(lambda file: move(file["divisions"], 1, 9))
    assert bars(analysis.divisions) == [0, 9, 16] and {8, 9} < set(bars(analysis.sections))


def test_a_gap_between_divisions_is_refused(edited):
    with pytest.raises(motivic.MotivicError, match="a division ends at 21, but the next starts at 24"):
        edited(lambda file: file["divisions"][0].update(end=21))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda file: file["divisions"][1].update(name="musette", label="T"), REASON),
        (lambda file: move(file["phrases"], 1, 1), REASON),
        (lambda file: file["divisions"][2].update(label="C"), None),
        (lambda file: file["keys"][1].update(key="E minor"), None),
        (lambda file: file.update(form="ternary"), None),
        (lambda file: file.update(form="ternary", form_reason="I say so."), "I say so."),
    ],
)
def test_a_reason_lasts_while_it_is_true_or_the_users_own(edited, change, reason):
    assert edited(change).form_reason == reason


def test_a_reason_does_not_outlast_its_bar_numbers(tmp_path):
    labels, tune = minuet(tmp_path).save(tmp_path / "minuet.json"), tmp_path / "minuet.abc"
    tune.write_text(tune.read_text().replace("|:GBd|", "A,3|B,3|:GBd|"))
    analysis = motivic.analyze(tune, labels=labels)
    assert [(each.name, each.bar) for each in analysis.divisions][:2] == [("minuet", 1), ("trio", 7)]
    assert analysis.form_reason is None


def test_divisions_that_only_restate_the_sections_follow_their_corrections(tmp_path):
    analysis = minuet(tmp_path)
    file = replace(analysis, form=Form(analysis.sections, analysis.phrases)).to_dict()
    file["sections"] = [
        {"label": "X", "start": 0, "end": 30, "name": "verse"},
        {"label": "Y", "start": 30, "end": 60},
    ]
    (tmp_path / "edited.json").write_text(json.dumps(file))
    again = motivic.analyze(tmp_path / "minuet.abc", labels=tmp_path / "edited.json")
    assert again.divisions == again.sections and [each.label for each in again.sections] == ["X", "Y"]


def test_the_second_releases_names_over_several_sections_become_divisions(tmp_path):
    stored = Path(__file__).parent / "files/release-2/analysis/ternary.json"
    file = json.loads(stored.read_text())
    for section in file["sections"][:-1]:
        section["name"] = "exposition"
    (tmp_path / "named.json").write_text(json.dumps(file))
    analysis = motivic.load_analysis(tmp_path / "named.json", stored.parents[1] / file["source"])
    assert [each.name for each in analysis.divisions] == ["exposition", None]
    assert [each.label for each in analysis.sections] == [each["label"] for each in file["sections"]]
