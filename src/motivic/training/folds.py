"""The folds of POP909's labelled training songs, and the encoders that were trained without each."""

from pathlib import Path

from motivic.corpus.folder import read_split
from motivic.errors import MotivicError

# Twenty songs each, as in the validation set, since P@5 falls as songs are added.
FOLDS = 3


def folds_of(data: str | Path) -> list[list[str]]:
    songs = sorted(read_split(data, "labeled", "train")["song"].unique().to_pylist())
    return [songs[number::FOLDS] for number in range(FOLDS)]


def fold_model(out: Path, number: int) -> Path:
    """The last encoder that a run with this `--out` trained without the songs of fold `number`, from 0."""
    for fold in (number + 1, 1):  # a recipe without labels trains one for all
        if models := sorted(out.glob(f"fold-{fold}/*/")):
            return models[-1]
    raise MotivicError(f"{out} holds no encoders; write them with cross_validate.py --out")
