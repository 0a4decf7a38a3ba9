"""This process's place among those that `accelerate launch` or `torchrun` started."""

import os
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1  # how many share this machine

    @classmethod
    def from_environment(cls) -> "Launch":
        if not {"RANK", "WORLD_SIZE", "LOCAL_RANK"} <= os.environ.keys():
            return cls()
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
        return cls(*(int(os.environ.get(name, 1)) for name in names))

    def shard_path(self, out: Path) -> Path:
        return out.with_stem(f"{out.stem}-{self.rank:05}-of-{self.size:05}") if self.size > 1 else out

    def device(self, device: str) -> str:
        return f"cuda:{self.local_rank}" if device == "cuda" and self.size > 1 else device

    def wait_for_all(self) -> None:
        """Call before exiting: once one process reports a bad file, the launcher kills the others."""
        if self.size > 1 and "TORCHELASTIC_RUN_ID" in os.environ:
            from torch import distributed

            distributed.init_process_group("gloo", timeout=timedelta(days=7))
            distributed.barrier()
            distributed.destroy_process_group()
