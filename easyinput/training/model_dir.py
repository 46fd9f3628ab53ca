"""The files of a training run. No TensorFlow here, so that a wrong folder is refused at once."""

from __future__ import annotations

import codecs
import copy
import glob
import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from easyinput.atomic import atomic_path
from easyinput.config import config_text, notices
from easyinput.config.secrets import mask_secrets
from easyinput.errors import ConfigError, DataError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.storage.urls import masked, shown
from easyinput.training import remote_dir

EVAL_RESULT = "eval_result.txt"
_CONFIG_HEADER = "# Written by easyinput train, with all flags and overrides applied.\n"
_LISTED_CHECKPOINT = re.compile(r'^all_model_checkpoint_paths: "(.*)"$', re.MULTILINE)
# A URL runs to the end of its quoted string, or outside one to the next space.
_URL_IN_CONFIG = re.compile(r"""(?<=")\w+://[^"\n]*|(?<=')\w+://[^'\n]*|\w+://[^\s"']*""")
_INDEX_FILE = re.compile(r"model\.ckpt-([0-9]+)\.index")

_log = logging.getLogger(__name__)


class ModelDir:
    """A run's folder, or the local stand-in of one in a store."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.done_marker = path / "ESTIMATOR_TRAIN_DONE"
        self._checkpoint_list = path / "checkpoint"
        self._passed_over: set[Path] = set()
        self._unlisted: list[Path] = []

    @classmethod
    def of(cls, config: PipelineConfig) -> ModelDir:
        if not config.model_dir:
            raise ConfigError("no model_dir is set. Pass --model_dir DIR, or set it in the config.")
        if os.path.isfile(config.model_dir):
            raise ConfigError(f"model_dir {config.model_dir} is a file. Name a folder.", ("model_dir",))
        return cls(remote_dir.local_folder(config.model_dir))

    def checkpoints(self) -> list[Path]:
        """The prefixes of the complete checkpoints, oldest first.

        If their list is lost, torn or names a newest one that is gone, the files themselves say which exist.
        """
        listed, is_sound = self._read_list()
        prefixes = [*listed, *self._unlisted] if is_sound else self._on_disk() or listed
        return [prefix for prefix in prefixes if prefix not in self._passed_over]

    def newest_checkpoint(self) -> Path | None:
        checkpoints = self.checkpoints()
        _, is_sound = self._read_list()
        if checkpoints and not is_sound:
            notices.warn_once(
                f"{self._checkpoint_list} is lost or torn, or names a checkpoint that is gone."
                f" By the files, the newest is {checkpoints[-1].name}."
            )
        elif later := self._later_than_listed():
            notices.warn_once(
                f"{self._checkpoint_list} does not name the later {later[-1].name}. If that one is good,"
                " --continue_train goes on from it, and --checkpoint_path can name it."
            )
        return checkpoints[-1] if checkpoints else None

    def pass_over(self, prefix: Path) -> None:
        """Keeps a damaged checkpoint off the next list, where it would take the place of a good one."""
        self._passed_over.add(prefix)

    def starting_point(self, continue_train: bool) -> Path | None:
        """The checkpoint that training goes on from, or None for a new run.

        Checkpoints that an old list lacks count from here on, or training would write over them.
        """
        self._unlisted = self._later_than_listed()
        newest = self.newest_checkpoint()
        if newest and not continue_train:
            raise ConfigError(
                f"{self.path} already holds a run ({newest.name}), so it was left alone."
                " Pass --continue_train to go on with it, or choose another --model_dir."
            )
        return newest

    def add_checkpoint(self, step: int, write: Callable[[Path], object], keep: int) -> Path:
        """Has `write` make a checkpoint's files at a prefix, and only then lists it and removes old ones."""
        prefix = self.path / f"model.ckpt-{step}"
        staging = self.path / ".checkpoint-in-progress"
        everything = [*self.checkpoints(), prefix]
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            write(staging / prefix.name)
            # The index goes last, so that a checkpoint that has one is whole.
            for file in sorted(staging.iterdir(), key=lambda file: file.suffix == ".index"):
                _flush_to_disk(file)
                file.replace(self.path / file.name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        self._passed_over.discard(prefix)
        kept = everything[-keep:] if keep else everything
        self._write_list(kept)
        for old in everything[: -len(kept)]:
            for file in self.path.glob(f"{glob.escape(old.name)}.*"):
                file.unlink()
        return prefix

    def mark_done(self) -> None:
        """Ends a run. One that saved nothing may have started from a checkpoint that is not listed yet."""
        if self._unlisted:
            self._write_list(self.checkpoints())
        self.done_marker.touch()

    def write_config(self, config: PipelineConfig) -> None:
        """Writes the run's config without the secrets of its URLs, since a model_dir is passed around."""
        path = self.path / "pipeline.config"
        if path.exists() and not path.read_bytes().startswith(_CONFIG_HEADER.encode()):
            _back_up(path)
        public = copy.deepcopy(config)
        mask_secrets(public)
        _write_text(path, _CONFIG_HEADER + config_text(public))

    def _write_list(self, prefixes: Sequence[Path]) -> None:
        _write_text(self._checkpoint_list, _list_text(prefixes))
        self._unlisted = []

    def _read_list(self) -> tuple[list[Path], bool]:
        """The listed prefixes, and whether the list is whole and its newest checkpoint is there."""
        text = self._checkpoint_list.read_text(errors="replace") if self._checkpoint_list.exists() else ""
        listed = [self.path / Path(name).name for name in _LISTED_CHECKPOINT.findall(text)]
        is_whole = bool(listed) and text == _list_text(listed)
        return listed, is_whole and os.path.exists(f"{listed[-1]}.index")

    def _later_than_listed(self) -> list[Path]:
        """The checkpoints after a sound list's newest, as when the list comes from a backup."""
        listed, is_sound = self._read_list()
        on_disk = self._on_disk()
        if not is_sound or listed[-1] not in on_disk:
            return []
        return on_disk[on_disk.index(listed[-1]) + 1 :]

    def _on_disk(self) -> list[Path]:
        matches = [_INDEX_FILE.fullmatch(file.name) for file in self.path.glob("model.ckpt-*.index")]
        steps = sorted(int(match[1]) for match in matches if match)
        return [self.path / f"model.ckpt-{step}" for step in steps]


def find_checkpoint(config: PipelineConfig, requested: str | None) -> Path:
    """The prefix that the user named, or else the newest in the folder that they named or in model_dir."""
    local = requested and remote_dir.local_checkpoint(requested)
    if requested and local and not local.is_dir():
        prefix = re.sub(r"\.(index|data-\d+-of-\d+)$", "", str(local))
        if not os.path.exists(f"{prefix}.index"):
            raise DataError(f"no checkpoint at {shown(requested)}. Give a prefix such as DIR/model.ckpt-500.")
        return Path(prefix)
    model_dir = ModelDir(local) if local else ModelDir.of(config)
    if newest := model_dir.newest_checkpoint():
        return newest
    raise DataError(f"{model_dir.path} holds no checkpoint. Train first, or pass the run's --model_dir.")


def write_json(path: Path, values: Mapping[str, object]) -> None:
    _write_text(path, json.dumps(values) + "\n")


def _back_up(path: Path) -> None:
    """Keeps the user's own config, comments and all, but for the secrets of its URLs."""
    content = path.read_bytes()
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    text = content.decode(encoding, "replace")
    public = _URL_IN_CONFIG.sub(lambda match: _masked_url(match[0]), text)
    backup = path.with_name(f"pipeline.config.{path.stat().st_mtime_ns}.bak")
    with atomic_path(backup) as temporary:
        temporary.write_bytes(content if public == text else public.encode(encoding))
        shutil.copymode(path, temporary)
    masks = "" if public == text else ", with *** for the passwords and queries of its URLs"
    _log.warning("%s is replaced by this run's full config. Yours is kept as %s%s.", path, backup.name, masks)


def _masked_url(url: str) -> str:
    files, mark, subset = url.partition("#random=")
    return masked(files) + mark + subset


def _list_text(prefixes: Sequence[Path]) -> str:
    """TensorFlow's own format, with relative names so that the folder can be moved."""
    lines = [f'model_checkpoint_path: "{prefixes[-1].name}"\n']
    lines += [f'all_model_checkpoint_paths: "{prefix.name}"\n' for prefix in prefixes]
    return "".join(lines)


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        Path(temporary).write_text(text, encoding="utf-8")
        _flush_to_disk(Path(temporary))


def _flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
