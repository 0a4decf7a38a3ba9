"""The folder of one run: who owns it, its checkpoint, and in the end its model."""

import inspect
import io
import json
import os
import pickle
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from safetensors.torch import save

from motivic.errors import MotivicError
from motivic.hub.cards import write_model_card
from motivic.output import atomic_path
from motivic.training.recipe import Recipe
from motivic.training.task import Task

FORMAT_VERSION = 1
RUN_FILE, CHECKPOINT_FILE, LOCK_FILE = "run.json", "checkpoint.pt", ".run.lock"
RECIPE_FILE, OBJECTIVE_FILE, RESULT_FILE = "recipe.yaml", "objective.safetensors", "training.json"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / LOCK_FILE, blocking=False)

    def claim(self, identity: dict[str, Any]) -> None:
        """Take a new folder, or one that the same run left. `identity` is all that decides the weights."""
        self._check_owner(identity)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout as error:
            raise MotivicError(f"another run is writing to {self.path}: choose a different --out") from error
        except OSError as error:
            raise MotivicError(f"cannot write {self.path}: {error.strerror}") from error
        # Again, now that nobody else can claim it.
        self._check_owner(identity)
        self._write(RUN_FILE, _json({"format_version": FORMAT_VERSION} | identity))

    def close(self) -> None:
        self._lock.release()

    def result(self) -> dict[str, Any] | None:
        """What the run returned, if it has finished."""
        return self._read_json(RESULT_FILE) if (self.path / RESULT_FILE).exists() else None

    def checkpoint(self) -> dict[str, Any] | None:
        file = self.path / CHECKPOINT_FILE
        try:
            return torch.load(file, map_location="cpu", weights_only=True) if file.exists() else None
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise MotivicError(f"{file} is damaged: delete it to start this run again") from error

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        # Through memory, since torch hides the cause of a failed write.
        torch.save(state, content := io.BytesIO())
        self._write(CHECKPOINT_FILE, content.getvalue())

    def finish(self, task: Task, recipe: Recipe, card: dict[str, Any], result: dict[str, Any]) -> None:
        """The result comes last: until it is there, resuming writes everything again."""
        can_export = all(map(find_spec, ("onnx", "onnxscript")))
        task.save(self.path, recipe.onnx and can_export)
        if objective := task.objective.state_dict():
            self._write(OBJECTIVE_FILE, save(objective))
        settings = recipe.model_dump(mode="json")
        self._write(RECIPE_FILE, yaml.safe_dump(settings, sort_keys=False).encode())
        write_model_card(
            self.path, **card, about=inspect.getdoc(task.model), scores=task.describe(result["after"])
        )
        self._write(RESULT_FILE, _json({"format_version": FORMAT_VERSION} | result))
        (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)

    def _check_owner(self, identity: dict[str, Any]) -> None:
        if (self.path / RUN_FILE).exists():
            earlier, now = self._read_json(RUN_FILE), json.loads(_json(identity))
            # A key that a later release added cannot tell two runs apart.
            if different := [key for key in now if key in earlier and earlier[key] != now[key]]:
                raise MotivicError(
                    f"{self.path} holds another run, which differs in {', '.join(different)}:"
                    " choose a different --out"
                )
        # Hidden files do not count: a killed run leaves some.
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise MotivicError(f"{self.path} is in use for something else: choose a new or empty --out")

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            content = json.loads((self.path / name).read_bytes())
            version = int(content.pop("format_version"))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise MotivicError(f"cannot read {self.path / name}: choose a different --out") from error
        if version > FORMAT_VERSION:
            raise MotivicError(f"{self.path} holds a run of format {version}: upgrade Motivic")
        return content

    def _write(self, name: str, content: bytes) -> None:
        with atomic_path(self.path / name) as partial, partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _json(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=2).encode() + b"\n"
