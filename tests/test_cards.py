import json
import re
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from small_corpus import labeled_rows, write_small_corpus

import motivic
from motivic.corpus.folder import write_dataset
from motivic.hub.cards import write_model_card


@pytest.fixture
def encoder(tmp_path):
    return shutil.copytree(motivic.DEFAULT_MODEL, tmp_path / "mine", ignore=shutil.ignore_patterns("*.md"))


def test_a_card_states_the_recipe_and_the_data_but_no_local_path(encoder, tmp_path):
    recipe = {"loss": "triplet", "start_from": str(tmp_path / "runs" / "base")}
    card = write_model_card(encoder, recipe=recipe, dataset=write_small_corpus(tmp_path / "tunes"))
    text = card.read_text()
    for fact in (
        "loss: triplet",
        "started from an earlier model",
        "`Small`",
        "By Ada.",
        "> CC0, all of it.",
        "## Limits",
    ):
        assert fact in text
    assert not any(name in text for name in (tmp_path.name, "# mine", "`base`", "tunes"))
    assert ModelCard.load(card).data.pipeline_tag == "feature-extraction"


def test_a_card_claims_no_licence_that_it_was_not_given(encoder):
    card = ModelCard.load(write_model_card(encoder, data="12 songs."))
    assert card.data.license is None
    assert "licence of the training data is not recorded" in card.text


def test_results_replace_their_own_table_and_nothing_else(cli, encoder, tmp_path):
    card = tmp_path / "card.md"
    card.write_bytes(
        "\ufeff--- \r\nlicense: mit\r\n---\r\n# My\r\n\r\n## Results\r\n\r\nÜber.\r\n\r\n## Fin\r\n".encode()
    )

    def evaluate(seed, split):
        corpus = write_small_corpus(tmp_path / "corpus", seed)
        result = cli(
            "evaluate", "--data", corpus, "--model", encoder, "--split", split, "--json", "--write-card", card
        )
        return round(100 * json.loads(result.stdout.splitlines()[0])["scores"]["Encoder"]["map"]["mean"], 1)

    evaluate(0, "validation")
    expected = {"train": evaluate(0, "train"), "validation": evaluate(5, "validation")}
    written = ModelCard.load(card)
    results = [result for result in written.data.eval_results if result.metric_type == "map"]
    assert [(result.dataset_split, result.metric_value) for result in results] == list(expected.items())
    assert written.data.license == "mit"
    assert written.text.count("| mAP within the song") == 2
    assert written.text.index("Über.") < written.text.index("| P@5") < written.text.index("## Fin")
    evaluate(5, "validation")
    assert ModelCard.load(card).content == written.content


def test_results_of_other_weights_leave_the_card(cli, encoder, tmp_path):
    card, corpus = tmp_path / "new.md", write_small_corpus(tmp_path / "corpus")
    cli("evaluate", "--data", corpus, "--model", encoder, "--split", "train", "--write-card", card)
    card.write_text(card.read_text().replace("of weights ", "of weights 0"))
    cli("evaluate", "--data", corpus, "--model", encoder, "--write-card", card)
    assert {result.dataset_split for result in ModelCard.load(card).data.eval_results} == {"validation"}
    assert "(labeled, train)" not in card.read_text()


def test_results_name_no_folder_and_two_local_data_sets_stay_apart(cli, encoder, tmp_path):
    write_dataset(tmp_path / "secret", {"labeled": {"validation": labeled_rows(3)}}, "No title.")
    for data in (write_small_corpus(tmp_path / "private"), tmp_path / "secret"):
        cli("evaluate", "--data", data, "--model", encoder, "--write-card", "card.md")
    card = ModelCard.load("card.md")
    assert len({result.dataset_name for result in card.data.eval_results}) == 2
    assert not re.search(r"\b(secret|private|mine)\b", card.content)


def test_results_go_into_no_other_kind_of_file(cli, tmp_path):
    Path("song.bars.csv").write_text("bar,label\n")
    result = cli(
        "evaluate", "--data", write_small_corpus(tmp_path / "corpus"), "--write-card", "song.bars.csv"
    )
    assert (result.exit_code, Path("song.bars.csv").read_text()) == (2, "bar,label\n")


def test_the_bundled_card_belongs_to_the_bundled_weights(cli):
    card = Path(__file__).parent.parent / "model_cards" / "motif-encoder.md"
    result = cli("publish", motivic.DEFAULT_MODEL, "ada/encoder", "--card", card, "--dry-run")
    assert result.exit_code == 0, result.stderr
