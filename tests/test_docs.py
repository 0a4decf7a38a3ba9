"""Follows each page of the manual as a reader would: its examples run in order, and its links resolve."""

import re
import shlex
import shutil
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from collection_songs import tune
from composing import accompaniment, write_midi
from small_corpus import CARD, labeled_rows, write_small_corpus

import motivic
from motivic.cli.evaluate import TASKS
from motivic.corpus.folder import write_dataset

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("model_cards/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)|(?:src|href)=\"([^\"]+)")
SHELLS = ("", "sh", "bash", "shell", "console")

# The only examples that are not run. A command's options are checked even so.
NEEDS_THE_HUB = r"USER/NAME(?!.*--dry-run)|^motivic publish(?!.*--dry-run)"
TRAINS = r"^motivic train "
SERVES = r"^motivic open"
# data/pop909 has a stand-in, with labelled bars but no songs.
NEEDS_PUBLIC_DATA = (
    r"^motivic evaluate (bars|tune|main-theme|families|form|patterns) "
    r"|--config synthetic|--data data/(?!pop909)"
)
NOT_RUN = re.compile("|".join([NEEDS_THE_HUB, TRAINS, SERVES, NEEDS_PUBLIC_DATA]))


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """What the pages take a reader to have. Each page makes the rest itself."""
    folder = tmp_path_factory.mktemp("reader")
    shutil.copy(motivic.EXAMPLE, folder / "song.mid")
    for number, form in enumerate(["AABB", "ABAB", "ACCA", "BBCD"]):
        tracks = {
            "Melody": [note for note in tune(number // 2) if note[2] >= 60],
            "Piano": accompaniment(4 * form),
        }
        song = write_midi(folder / "songs" / f"{number}.mid", tracks)
        motivic.analyze(song).save_csv(folder / "labels" / f"{number}.csv")
    # What the report's Save button would have downloaded.
    motivic.analyze().save(folder / "example.labels.json")
    (folder / "families.csv").write_text("id,family\n0,Reel\n1,Reel\n2,Jig\n")
    write_small_corpus(folder / "data" / "pop909")
    sonatas = labeled_rows().set_column(0, "song", [[f"{10 + row // 12}-1" for row in range(48)]])
    write_dataset(folder / "data" / "bps-motif", {"labeled": {"test": sonatas}}, CARD)
    shutil.copytree(ROOT / "model_cards", folder / "model_cards")
    # What `accelerate launch` and training would have left.
    motivic.embed(folder / "songs", folder / "shards" / "bars.parquet")
    for name in ("tuned", "runs/mine"):
        shutil.copytree(motivic.DEFAULT_MODEL, folder / name)
    return folder


def examples(page):
    """(language, line number, code) of each Python block and each `motivic` command, in the page's order."""
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        indent, language, code = fence.groups()
        line, code = text.count("\n", 0, fence.start(3)) + 1, re.sub(f"(?m)^{indent}", "", code)
        if language == "python":
            yield "python", line, code
        elif language in SHELLS:
            for command in re.findall(r"(?m)^(?:\$ )?(motivic\b.*)", code.replace("\\\n", " ")):
                yield "shell", line, command


def arguments_of(command):
    """Up to any pipe or redirection."""
    words = shlex.split(command.replace("--pair ID ID", "--pair 0 1"), comments=True)[1:]
    return list(takewhile(lambda word: word not in ("|", ">", ">>"), words))


def check_options(cli, arguments):
    names = arguments[:1]
    if names == ["evaluate"]:
        names.append(arguments[1] if arguments[1] in TASKS else "encoder")
    result = cli(*names, "--help")
    assert result.exit_code == 0, result.output
    option = re.compile(r"--[a-z][\w-]*")
    assert set(option.findall(" ".join(arguments))) <= set(option.findall(result.output))


@each_page
def test_examples_run(page, cli, readers_files, tmp_path):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    names = {"__name__": "__main__"}
    for language, line, code in examples(page):
        if language == "python":
            # Padded, so that a traceback shows the page's own line.
            compiled = compile("\n" * (line - 1) + code, str(page), "exec")
            if not NOT_RUN.search(code):
                exec(compiled, names)
        elif NOT_RUN.search(code):
            check_options(cli, arguments_of(code))
        else:
            result = cli(*arguments_of(code))
            assert result.exit_code == 0, f"{page.name}:{line}: {code}\n{result.output}"


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub names them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_and_pictures_resolve(page):
    broken = []
    for markdown, html in LINK.findall(re.sub(r"`[^`\n]*`", "", prose_of(page))):
        link = urlsplit(markdown or html)
        if link.scheme:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (
            link.fragment and target.suffix == ".md" and link.fragment not in anchors_of(target)
        ):
            broken.append(link.geturl())
    assert not broken


def test_most_examples_are_found_and_run():
    found = [(language, code) for page in PAGES for language, _, code in examples(page)]
    for wanted in ("python", "shell"):
        skipped = [bool(NOT_RUN.search(code)) for language, code in found if language == wanted]
        assert sum(skipped) < len(skipped) / 2
