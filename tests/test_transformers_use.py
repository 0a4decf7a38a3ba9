"""The encoder in other people's code: as a loss, under a head, in a pipeline and in a Trainer."""

import copy
import io
import pickle

import numpy as np
import pytest
import symusic
import torch
from composing import accompaniment, figure, write_midi
from small_corpus import labeled_rows
from transformers import AutoModel, DataCollatorWithPadding, Trainer, TrainingArguments, pipeline

import motivic
from motivic import MotifConfig, MotifFeatureExtractor, MotifModel
from motivic.evaluation.retrieval import score_retrieval

THESIS = {
    "network": "thesis",
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "intermediate_size": 16,
    "dropout": 0,
}
BARS = [*(figure(name, 48) for name in "ABCD"), [(0, 1, 60, 80)], []]
extractor = MotifFeatureExtractor()


@pytest.fixture(scope="module", params=["bundled", "thesis"])
def folder(request, tmp_path_factory):
    if request.param == "bundled":
        return motivic.DEFAULT_MODEL
    MotifModel(MotifConfig(**THESIS)).save_pretrained(saved := tmp_path_factory.mktemp("thesis"))
    return saved


@pytest.fixture
def features():
    return extractor(bars=BARS, return_tensors="pt")


@pytest.fixture
def song(tmp_path):
    return write_midi(
        tmp_path / "song.mid",
        {"Piano": accompaniment("AB A"), "Harp": accompaniment("CCCC")},
        programs={"Harp": 46},
    )


def test_gradients_lead_a_wrong_note_back(features):
    model = AutoModel.from_pretrained(motivic.DEFAULT_MODEL)
    target = model(**features).pooler_output.detach()
    notes = features["notes"].clone()
    notes[0, 3, 2] += 1
    (model(notes.requires_grad_()).pooler_output - target).square().sum().backward()
    assert notes.grad.isfinite().all()
    assert notes.grad[0, :, 2].argmax() == 3


def test_the_mode_does_not_change_a_vector(folder, features):
    model = AutoModel.from_pretrained(folder)
    torch.testing.assert_close(
        model.train()(**features).pooler_output, model.eval()(**features).pooler_output
    )


def test_added_layers_get_first_weights_and_the_rest_stay(folder, features):
    saved = AutoModel.from_pretrained(folder).state_dict()
    # This fills memory that nothing has written with NaN.
    torch.use_deterministic_algorithms(True)
    try:
        model = AutoModel.from_pretrained(folder, num_hidden_layers=5, finetuning={"loss": "vicreg"})
    finally:
        torch.use_deterministic_algorithms(False)
    assert len(model.state_dict()) > len(saved)
    for name, weights in model.state_dict().items():
        assert torch.equal(weights, saved[name]) if name in saved else weights.abs().max() <= 1
        assert weights.ndim < 2 or weights.std() > 0.01
    assert model(**features).pooler_output.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_precisions_give_nearly_the_same_vectors(folder, features, dtype):
    usual = AutoModel.from_pretrained(folder)(**features).pooler_output
    output = AutoModel.from_pretrained(folder, dtype=dtype)(**features, labels=torch.arange(6) // 2)
    assert output.pooler_output.dtype == dtype and output.loss.isfinite()
    assert torch.cosine_similarity(output.pooler_output.float(), usual).min() > 0.999


def test_outputs_are_those_of_any_transformers_model(folder, features):
    model = AutoModel.from_pretrained(folder)
    output = model(**features, output_hidden_states=True, return_dict=True)
    assert len(output.hidden_states) == model.config.num_hidden_layers + 1
    assert output.hidden_states[-1] is output.last_hidden_state
    assert output.last_hidden_state.shape[::2] == (len(BARS), model.config.hidden_size)
    steps, vectors = model(**features, return_dict=False)
    assert torch.equal(steps, output.last_hidden_state) and torch.equal(vectors, output.pooler_output)


def test_the_extractor_takes_several_pieces_and_music_in_memory(song):
    one = extractor(song)
    sources = [
        song,
        song.read_bytes(),
        io.BytesIO(song.read_bytes()),
        symusic.Score(song),
        motivic.load_song(song),
    ]
    np.testing.assert_array_equal(extractor(sources)["notes"], np.concatenate([one["notes"]] * 5))
    assert one.places[2] == {
        "source": str(song),
        "part": "Piano",
        "bar": 3,
        "start": 8,
        "end": 12,
        "silent": True,
    }
    assert [place["silent"] for place in one.places] == [False, False, True] + [False] * 5
    assert {place["part"] for place in extractor(song, tracks=["Harp"]).places} == {"Harp"}


def test_places_survive_pickling_copying_and_a_loaders_workers(song):
    features = extractor(song)
    (loaded,) = torch.utils.data.DataLoader([song], collate_fn=extractor, num_workers=1)
    for other in (pickle.loads(pickle.dumps(features)), copy.deepcopy(features), features.copy(), loaded):
        assert other.places == features.places
        assert other.convert_to_tensors("pt").to("cpu")["notes"].shape == features["notes"].shape


def test_padding_can_be_chosen_undone_and_left_for_later(features):
    def same(other):
        np.testing.assert_array_equal(other["notes"], features["notes"])

    wide = extractor(
        bars=BARS, padding="max_length", max_length=30, pad_to_multiple_of=8, return_tensors="pt"
    )
    assert wide["notes"].shape == (6, 32, 4)
    same(extractor(bars=wide["notes"], bar_quarters=wide["bar_quarters"]))
    loose = extractor(bars=BARS, padding=False)
    assert [len(bar) for bar in loose["notes"]] == [len(bar) for bar in BARS]
    same(extractor.pad(loose))
    rows = [{"notes": bar, "label": 7, "song": "a"} for bar in BARS]
    for batch in (extractor.collate(rows), DataCollatorWithPadding(extractor)(rows)):
        same(batch)
        assert batch["labels"].tolist() == [7] * 6 and "song" not in batch


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"bars": [[(0, 1, 500, 80)]]}, "0 to 127"),
        ({"bars": [[(0, 1, -1, 80)]]}, "0 to 127"),
        ({"bars": [[(0, 1, 60, 0.6)]]}, "multiply fractions"),
        ({"bars": [[(0, 1, 60, 200)]]}, "1 to 127"),
        ({"bars": BARS, "max_length": 3}, "more than max_length"),
        ({"bars": BARS, "padding": "max_length"}, "with a max_length"),
    ],
)
def test_impossible_notes_and_padding_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        extractor(**call)


def test_the_pipeline_on_the_cards_gives_places_and_vectors_and_survives_saving(song, tmp_path):
    embed = pipeline("feature-extraction", model=motivic.DEFAULT_MODEL, trust_remote_code=True)
    rows = embed(song)
    assert [(row["part"], row["bar"]) for row in rows[3:5]] == [("Piano", 4), ("Harp", 1)]
    np.testing.assert_allclose([row["embedding"] for row in rows], motivic.embed(song).vectors, atol=1e-4)
    embed.save_pretrained(tmp_path / "saved")
    again = pipeline(model=str(tmp_path / "saved"), trust_remote_code=True)
    assert again([song, song], batch_size=2) == [rows, rows]
    assert len(again(song, tracks="Harp")) == 4
    assert embed(song, return_tensors=True).tolist() == [row["embedding"] for row in rows]
    tensors = pipeline(model=motivic.DEFAULT_MODEL, trust_remote_code=True, return_tensors=True)
    assert [len(each) for each in tensors([song, song], tracks="Harp")] == [4, 4]
    assert tensors(song, return_tensors=False) == rows


def test_labels_give_the_loss_of_the_training_loop(features):
    model = AutoModel.from_pretrained(motivic.DEFAULT_MODEL)
    learned = model.network.learned_vectors(**features)
    related = torch.tensor([0, 1, 0, 1])[:, None] == torch.tensor([0, 1, 0, 1])
    expected = model.objective(learned[torch.tensor([[0, 1, 2, 3], [2, 3, 0, 1]])], related)["loss"]
    torch.testing.assert_close(
        model(**features, labels=torch.tensor([5, 8, 5, 8, -100, -100])).loss, expected
    )
    with pytest.warns(UserWarning, match="use larger ones"):
        assert model(**features, labels=torch.arange(6)).loss == 0


@pytest.mark.parametrize("loss", ["contrastive", "triplet", "vicreg"])
def test_a_plain_trainer_fine_tunes(loss, tmp_path, cli):
    rows = labeled_rows().to_pylist()
    torch.manual_seed(0)
    model = AutoModel.from_pretrained(motivic.DEFAULT_MODEL, finetuning={"loss": loss, "expander_size": 32})

    def score(predictions):
        return {"map": score_retrieval(predictions.predictions, predictions.label_ids).means()["map"]}

    sizes = {"per_device_train_batch_size": 48, "per_device_eval_batch_size": 48}
    arguments = TrainingArguments(
        tmp_path, max_steps=100 if loss == "vicreg" else 15, learning_rate=2e-3, use_cpu=True, **sizes
    )
    trainer = Trainer(model, arguments, extractor.collate, rows, rows, extractor, compute_metrics=score)
    before = trainer.evaluate()
    trainer.train()
    after = trainer.evaluate()
    assert after["eval_loss"] < before["eval_loss"]
    assert after["eval_map"] > before["eval_map"] + 0.05
    trainer.save_model("tuned")
    assert "pipeline_motif.py" in cli("publish", "tuned", "ada/tuned", "--dry-run").stdout
    assert cli("analyze", "--model", "tuned", "--json").exit_code == 0
