"""The theme encoder hears a tune through its texture, and behaves as any model in transformers does."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from collection_songs import moved, tune
from composing import write_midi
from transformers import AutoFeatureExtractor, AutoModel, Trainer, TrainingArguments, pipeline

import motivic
from motivic.encoder.themes import embed_passages, embed_spans
from motivic.errors import MotivicError
from motivic.evaluation.retrieval import score_retrieval

C, F, G, A_MINOR = (48, 52, 55), (48, 53, 57), (43, 47, 50), (45, 48, 52)
# Each tune in quarter notes, with a chord for every two of them.
THEMES = {
    "twinkle": ([72, 72, 79, 79, 81, 81, 79, 79, 77, 77, 76, 76, 74, 74, 72, 72], [C, C, F, C, F, C, G, C]),
    "joy": ([76, 76, 77, 79, 79, 77, 76, 74, 72, 72, 74, 76, 76, 74, 74, 74], [C, C, G, G, C, C, G, G]),
    "falling": (
        [76, 76, 74, 74, 72, 72, 71, 71, 69, 69, 67, 67, 69, 69, 71, 71],
        [C, G, A_MINOR, G, F, C, F, G],
    ),
}
PASSAGES = [*(np.array(tune(seed, 1 + seed), float) for seed in range(5)), np.array([[0, 1, 60, 80.0]])]


def arranged(name, texture):
    pitches, chords = THEMES[name]
    melody = [(beat, 1, pitch, 80) for beat, pitch in enumerate(pitches)]
    blocks = [(2 * place, 2, pitch, 60) for place, chord in enumerate(chords) for pitch in chord]
    alberti = [(step / 2, 0.5, chords[step // 4][(0, 2, 1, 2)[step % 4]], 60) for step in range(32)]
    turns = [
        (beat + step / 4, 0.25, pitch - (step == 1), 80) for beat, _, pitch, _ in melody for step in range(4)
    ]
    minor = [(*note[:2], note[2] - (note[2] % 12 in (4, 9)), 80) for note in melody + blocks]
    textures = {"chords": melody + blocks, "alberti": melody + alberti, "turns": turns + blocks}
    return (textures | {"minor": minor, "alone": melody})[texture]


@pytest.fixture(scope="module")
def model():
    return AutoModel.from_pretrained(motivic.THEME_MODEL, trust_remote_code=True)


@pytest.fixture(scope="module")
def extractor():
    return AutoFeatureExtractor.from_pretrained(motivic.THEME_MODEL, trust_remote_code=True)


@pytest.fixture
def song(tmp_path):
    return write_midi(tmp_path / "song.mid", {"Piano": tune(0, 6)})


@pytest.mark.parametrize("texture", ["alberti", "turns", "minor", "alone"])
def test_a_variation_is_nearer_its_theme_than_other_themes_in_its_own_texture(texture):
    themes = embed_passages([arranged(name, "chords") for name in THEMES])
    variations = embed_passages([moved(arranged(name, texture), 3) for name in THEMES])
    strangers = np.hstack([variations @ variations.T, variations @ themes.T]) - 2 * np.tile(np.eye(3), 2)
    assert ((variations * themes).sum(axis=1) > strangers.max(axis=1)).all()


def test_a_short_figure_is_nearer_its_sequence_than_another_figure():
    def figure(pitches, lengths):
        return np.column_stack([np.cumsum(lengths) - lengths, lengths, pitches, [80] * 4])

    fate, sequence, other = embed_passages(
        [
            figure([67, 67, 67, 63], [0.5, 0.5, 0.5, 2]),
            figure([65, 65, 65, 62], [0.5, 0.5, 0.5, 4]),
            figure([67, 63, 65, 67], [1.5, 0.5, 1, 1]),
        ]
    )
    assert fate @ sequence > fate @ other + 0.2


@pytest.mark.parametrize("semitones", [-7, 1, 12])
def test_a_vector_depends_on_its_passage_alone_and_not_on_key_start_order_or_padding(semitones):
    changed = [
        np.vstack([(each[::-1] + np.array([5, 0, semitones, -20])), np.zeros((3, 4))]) for each in PASSAGES
    ]
    together = embed_passages(PASSAGES)
    np.testing.assert_allclose(np.vstack([embed_passages([each]) for each in changed]), together, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


def test_a_theme_in_other_note_values_has_the_same_vector():
    theme = np.array(arranged("joy", "alberti"), float)
    np.testing.assert_allclose(*embed_passages([theme, theme * [3, 3, 1, 1]]), atol=1e-4)


def test_silence_and_no_passages_at_all_have_vectors(model, extractor):
    features = extractor(passages=[[], PASSAGES[0]], return_tensors="pt")
    assert [place["silent"] for place in features.places] == [True, False]
    assert model(**features).pooler_output.isfinite().all()
    assert embed_passages([]).shape == (0, model.config.embedding_size)


def test_spans_are_the_passages_that_start_in_them():
    notes = np.array(tune(3, 80), float)
    starts = np.arange(0, 300, 4)
    passages = [notes[(notes[:, 0] >= at) & (notes[:, 0] < at + 16)] - [at, 0, 0, 0] for at in starts]
    np.testing.assert_allclose(
        embed_spans(notes, starts, starts + 16), embed_passages(passages, 16), atol=1e-5
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"passages": [[(0, 1, 500, 80)]]}, "0 to 127"),
        ({"passages": [[(0, -1, 60, 80)]]}, "duration"),
        ({"passages": [[(np.nan, 1, 60, 80)]]}, "finite"),
        ({"passages": [(0, 1, 60, 80)]}, "rows of"),
        ({"passages": [[(9, 1, 60, 80)]], "lengths": 4}, "outside its passage"),
        ({"passages": PASSAGES, "lengths": [4, 4]}, "one for each"),
        ({}, "either a file"),
    ],
)
def test_impossible_passages_are_refused(extractor, call, message):
    with pytest.raises(ValueError, match=message):
        extractor(**call)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_the_auto_classes_agree_with_the_export_in_any_precision(extractor, dtype):
    model = AutoModel.from_pretrained(motivic.THEME_MODEL, trust_remote_code=True, dtype=dtype)
    vectors = model(**extractor(passages=PASSAGES, return_tensors="pt")).pooler_output
    assert vectors.dtype == dtype
    assert torch.cosine_similarity(vectors.float(), torch.tensor(embed_passages(PASSAGES))).min() > 0.995


def test_outputs_are_those_of_any_transformers_model(model, extractor):
    features = pickle.loads(pickle.dumps(extractor(passages=PASSAGES, return_tensors="pt")))
    output = model(**features, output_hidden_states=True)
    assert len(output.hidden_states) == model.config.num_hidden_layers + 1
    assert output.last_hidden_state.shape[::2] == (len(features.places), model.config.hidden_size)
    steps, vectors = model(**features, return_dict=False)
    assert torch.equal(steps, output.last_hidden_state) and torch.equal(vectors, output.pooler_output)


def test_the_pipeline_gives_places_and_vectors_and_survives_saving(song, tmp_path):
    embed = pipeline("feature-extraction", model=motivic.THEME_MODEL, trust_remote_code=True)
    rows = embed(song)
    assert [(row["bar"], row["start"], row["end"]) for row in rows] == [(1, 0, 16), (2, 4, 20), (3, 8, 24)]
    expected = embed_spans(tune(0, 6), [0, 4, 8], [16, 20, 24])
    np.testing.assert_allclose([row["embedding"] for row in rows], expected, atol=1e-4)
    embed.save_pretrained(tmp_path / "saved")
    again = pipeline(model=str(tmp_path / "saved"), trust_remote_code=True)
    assert again([song, song], batch_size=2) == [rows, rows]
    assert len(again(song, passage_bars=2)) == 5
    assert again(PASSAGES[0], return_tensors=True).shape == expected[:1].shape


def test_the_pipeline_takes_passages_as_lists_of_notes():
    embed = pipeline("feature-extraction", model=motivic.THEME_MODEL, trust_remote_code=True)
    passages = [list(map(tuple, PASSAGES[0].tolist())), [], PASSAGES[-1].tolist(), PASSAGES[1]]
    expected = embed_passages(passages)
    np.testing.assert_allclose(torch.cat(embed(passages, return_tensors=True)), expected, atol=1e-4)
    np.testing.assert_allclose(embed(passages[0], return_tensors=True), expected[:1], atol=1e-4)


WITHOUT_PACKAGE = """
import json, sys
sys.modules["motivic"] = None
from transformers import AutoFeatureExtractor, AutoModel

extractor = AutoFeatureExtractor.from_pretrained(sys.argv[1], trust_remote_code=True)
model = AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
vectors = model(**extractor(passages=[json.loads(sys.argv[2])], return_tensors="pt")).pooler_output
try:
    extractor("song.mid")
except ImportError as error:
    print(json.dumps([vectors.tolist(), str(error)]))
"""


def test_a_saved_folder_works_without_the_package(model, extractor, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    for each in (model, extractor):
        each.save_pretrained(tmp_path / "saved")
    arguments = [tmp_path / "saved", json.dumps(PASSAGES[2].tolist())]
    run = subprocess.run([sys.executable, "-c", WITHOUT_PACKAGE, *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    vectors, message = json.loads(run.stdout)
    np.testing.assert_allclose(vectors, embed_passages(PASSAGES[2:3]), atol=1e-4)
    assert "needs the motivic package" in message


def test_a_plain_trainer_fine_tunes_and_the_result_can_be_used_and_published(extractor, cli, tmp_path):
    rows = [{"notes": tune(seed, 2), "label": seed % 4} for seed in range(24)]
    passages, labels = [row["notes"] for row in rows], [row["label"] for row in rows]
    model = AutoModel.from_pretrained(motivic.THEME_MODEL, trust_remote_code=True)
    settings = {"max_steps": 10, "learning_rate": 1e-3, "per_device_train_batch_size": 24}
    arguments = TrainingArguments(tmp_path, use_cpu=True, remove_unused_columns=False, **settings)
    trainer = Trainer(model, arguments, extractor.collate, rows, processing_class=extractor)
    trainer.train()
    trainer.save_model("tuned")
    before, after = (
        score_retrieval(embed_passages(passages, model=each), labels).means()["map"]
        for each in (None, "tuned")
    )
    assert after > before + 0.2
    assert "pipeline_theme.py" in cli("publish", "tuned", "ada/tuned", "--dry-run").stdout


def test_the_bundled_card_belongs_to_the_bundled_weights(cli):
    result = cli("publish", motivic.THEME_MODEL, "ada/themes", "--dry-run")
    assert result.exit_code == 0, result.stderr


def test_another_kind_or_format_of_model_is_refused(tmp_path):
    with pytest.raises(MotivicError, match="not a theme encoder"):
        embed_passages(PASSAGES, model=motivic.DEFAULT_MODEL)
    config = shutil.copytree(motivic.THEME_MODEL, tmp_path / "later") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    with pytest.raises(ValueError, match="upgrade Motivic"):
        AutoModel.from_pretrained(tmp_path / "later", trust_remote_code=True)
