"""A config as its text has it, before loading tidies it and flags change it."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence

from easyinput.config import fit_marks, migration, notices, outline, rewriting
from easyinput.config.builder import Builder
from easyinput.config.loading import PATH_SPELLINGS, LoadedConfig
from easyinput.config.syntax import parse_json, parse_text
from easyinput.protos.pipeline_pb2 import PipelineConfig

_LINE_END = re.compile(r"\r\n?|\n")


class ConfigSource:
    """The text of a loaded config, which `fit` edits in place of writing a new one."""

    def __init__(self, loaded: LoadedConfig) -> None:
        self._text = _LINE_END.sub("\n", loaded.text)
        self._line_end = _LINE_END.search(loaded.text)
        self._as_written = PipelineConfig()
        is_json = self._text.lstrip().startswith("{")
        # Loading has already given the warnings, and checked the depth of nesting.
        entries = (parse_json if is_json else parse_text)(self._text, loaded.path, len(self._text))
        kept = migration.without_removed_options(entries, migration.stated_version(entries, self._text))
        with notices.silenced():
            Builder().fill(self._as_written, kept)

        self.written = copy.deepcopy(self._as_written)
        """What the text says, with features and paths under the names that loading gives them."""
        self.written.feature_configs.extend(self.written.feature_config.features)
        self.written.ClearField("feature_config")
        for spelling, name in PATH_SPELLINGS.items():
            if path := getattr(self.written, spelling):
                setattr(self.written, name, path)

        has_all_features = len(self.written.feature_configs) == len(loaded.config.feature_configs)
        says_the_config = has_all_features and kept == entries and not self.written.HasField("feature_spec")
        self.can_be_edited = not is_json and says_the_config
        self.has_comments = any(outline.comments_in(self._text))
        self.marks = [] if is_json else fit_marks.marks_by_feature(self._text)

    def edited(self, config: PipelineConfig, groups: Sequence[Sequence[rewriting.MarkedFeature]]) -> str:
        """The text changed to say `config`, with each group in the place of one of its features."""
        before = self._as_written
        after = copy.deepcopy(config)
        if before.HasField("format_version") or config.migrated_from:
            after.format_version = migration.FORMAT_VERSION
        after.ClearField("feature_configs")
        after.feature_configs.extend(before.feature_configs)
        if before.HasField("feature_config"):
            after.feature_config.CopyFrom(before.feature_config)
        for spelling, name in PATH_SPELLINGS.items():
            if getattr(before, spelling):
                setattr(after, spelling, getattr(after, name))
                if not getattr(before, name):
                    after.ClearField(name)  # type: ignore[arg-type]
        text = rewriting.with_changes(rewriting.with_features(self._text, before, groups), before, after)
        return text.replace("\n", self._line_end[0]) if self._line_end else text
