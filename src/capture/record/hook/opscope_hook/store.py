"""Puts captures into the log folder, in TensorBoard's layout, and leaves the command an account of them."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import time
from pathlib import Path

from .capture import Grade
from .settings import Settings

RANK_VARIABLES = ("HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "JAX_PROCESS_ID", "RANK", "SLURM_PROCID")


def worker_role() -> str | None:
    """Such as "worker1", if this process is one of several that train together."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        task = json.loads(os.environ["TF_CONFIG"])["task"]
        return "".join(filter(str.isalnum, f"{task['type']}{task['index']}"))
    ranks = [os.environ[name] for name in RANK_VARIABLES if os.environ.get(name, "").isdigit()]
    return f"rank{ranks[0]}" if ranks else None


def profiles_under(folder: str) -> list[Path]:
    return [path for path in Path(folder).rglob("*.pb") if path.name.endswith((".xplane.pb", ".run_metadata.pb"))]


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = Path(settings.log_folder)
        self.runs: list[Path] = []
        self.sizes: list[int] = []
        self.files: list[Path] = []
        self.host = ""

    @property
    def staging(self) -> str:
        """The command removes the folder above this one, for the sake of processes that were killed."""
        return str(self.root / f".{Path(self.settings.hook_folder).name}" / str(os.getpid()))

    def clear_staging(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def start_over(self, may_share_run: bool) -> None:
        """Removes what this process saved before, and makes the folder of a new run."""
        for file in self.files:
            with contextlib.suppress(FileNotFoundError):
                file.unlink()
        for run in self.runs:
            with contextlib.suppress(OSError):
                run.rmdir()
        role = worker_role() if may_share_run else None
        self.host = os.uname().nodename + (f"-{role}" if role else "")
        shared = self.root / "plugins" / "profile" / self.settings.run_name
        is_free = not (shared / f"{self.host}.xplane.pb").exists()
        self.runs = [shared if role and is_free else self.claim_run()]
        self.sizes = []
        self.files = []

    def claim_run(self) -> Path:
        name = time.strftime("%Y_%m_%d_%H_%M_%S")
        for attempt in itertools.count(1):
            run = self.root / "plugins" / "profile" / (name if attempt == 1 else f"{name}_{attempt}")
            with contextlib.suppress(FileExistsError):
                run.mkdir(parents=True)
                break
        return run

    def add_part(self, profiles: list[Path]) -> int:
        """Returns its size. Files in one folder would be taken for several hosts, so each part is a run of its own."""
        if self.files:
            self.runs.append(self.runs[0].with_name(f"{self.runs[0].name}_part{len(self.runs) + 1}"))
        self.runs[-1].mkdir(parents=True, exist_ok=True)
        self.sizes.append(sum(profile.stat().st_size for profile in profiles))
        for profile in profiles:
            name = f"{self.host}.xplane.pb" if profile.name.endswith(".xplane.pb") else profile.name
            self.files.append(self.runs[-1] / name)
            profile.replace(self.files[-1])
        return self.sizes[-1]

    def add_graph(self, graph: bytes) -> None:
        unfinished = Path(f"{self.staging}.graph")
        unfinished.write_bytes(graph)
        self.files.append(self.runs[-1] / f"{self.host}.graph.pb")
        unfinished.replace(self.files[-1])

    def give_account(self, grade: Grade, story: str) -> None:
        """src/capture/record/accounts.c reads this."""
        lines = [f"grade {grade.is_after_delay:d}{grade.rank:d}{grade.extent:d}", f"story {' '.join(story.split())}"]
        lines += [f"largest {self.sizes.index(max(self.sizes))}"]
        lines += [f"run {run.relative_to(self.root)}" for run in self.runs]
        lines += [f"file {file.relative_to(self.root)}" for file in self.files]
        account = Path(self.settings.hook_folder) / f"{os.getpid()}.new"
        with contextlib.suppress(FileNotFoundError):
            account.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace")
            account.replace(account.with_suffix(".account"))
