"""What kind of file `catalogue_path` names, and which of the rows' fields it holds."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from easyinput.config import feature_groups, split_paths
from easyinput.config.catalogue_checks import AT, CATALOGUE, named_item, named_user, unknown_role
from easyinput.config.formulas import FILTERS
from easyinput.config.paths import is_same_path
from easyinput.config.sampler_checks import (
    SINGLE_IDS,
    item_table_path,
    never_drawn,
    sampled_fields,
    sampler_of,
    table_keys,
)
from easyinput.config.subsets import split_subset
from easyinput.config.train_sources import input_paths
from easyinput.config.validation import checked_table
from easyinput.errors import ConfigError
from easyinput.infer.id_tables import describe_id_table
from easyinput.pipeline import Pipeline
from easyinput.protos.dataset_pb2 import DatasetConfig, NegativeSampler
from easyinput.reading.input_files import InputFiles
from easyinput.reading.plan import Plan
from easyinput.samplers.items import ItemTable, item_table
from easyinput.samplers.keys import IdKey
from easyinput.samplers.pool import ItemPool, pool_of_rows
from easyinput.schema import EVAL
from easyinput.storage.urls import without_secrets

# The last two head the item tables of EasyRec.
_ID_COLUMNS = ("id", "id:int64", "id:string")
_TABLE_AT = ("eval_config", "catalogue_table")


class CatalogueSource:
    """A list of ids, a table of items, or a log, which also has the user and so repeats its items."""

    def __init__(self, pipe: Pipeline) -> None:
        config = pipe.config
        self._pipe = pipe
        self._schema = schema = pipe.schema
        self._path = config.eval_config.catalogue_path
        self.path = without_secrets(self._path)
        self.files = InputFiles.find(self._path, schema.data.plain_listing)
        roles = config, schema.feature_configs, schema.rules.fields
        self.item = named_item(*roles) or self._sole_id(self._group("item"))
        self._is_item_named = bool(self.item)
        self._options = NegativeSampler(table_key=config.eval_config.catalogue_key)
        """Of a sampler that would read it."""
        self._is_input = False
        columns = self._find_columns()
        if self.item not in schema.rules.fields:
            raise unknown_role("item")
        self._options.item_id_field = self.item
        self.row_fields = never_drawn(schema.data)
        """Those that no item can supply."""
        user = named_user(*roles)
        self.user = self._inferred_user() if user is None else user
        """"" if no training items are left out."""
        if self.user == self.item:
            raise ConfigError(
                f'{CATALOGUE}: "{self.item}" cannot be both the user and the item.'
                " Set eval_config.user_id_field and item_id_field.",
                AT,
            )
        self.row_fields += schema.rules.behind([self.user])
        held = [name for name in columns if name not in (self.item, *self.row_fields)]
        self._is_log = self._is_input or (self._is_item_named and self.user in columns)
        self.log_fields = held if self._is_log else []
        """Those that a log holds. Only some of them belong to the item."""
        self.fields = (self.item, *([] if self._is_log else held))
        """The item's id, and the other fields that a table holds."""

    def load(self, item_fields: Sequence[str], per_item: Plan, key: IdKey) -> ItemPool:
        """Each item once, with those fields."""
        schema = self._schema
        if self._is_input:
            config = copy.deepcopy(self._pipe.config)
            for option in FILTERS:
                config.data_config.ClearField(option)  # type: ignore[arg-type]
            reader = Pipeline(config, self._pipe.versions).reader(EVAL, plan=per_item, path=self._path)
            return pool_of_rows(reader.scan, per_item, key, CATALOGUE)
        options = self._options
        if options.HasField("table"):
            options.attr_fields[:] = item_fields[1:]
        if self._is_log:
            return pool_of_rows(item_table(self._path, schema, options).scan, per_item, key, CATALOGUE)
        # A column that was only taken for the item's may be a brand's, say, which repeats would show.
        may_repeat = self._is_item_named and len(item_fields) == 1
        items = ItemTable(self._path, schema, options, per_item, key, may_repeat)
        return ItemPool.of_table(items, key, np.flatnonzero(~items.index.repeats()))

    def _find_columns(self) -> list[str]:
        """Finds how the files are read. Returns the rows' fields that they may supply."""
        config = self._pipe.config
        data = self._schema.data
        options = self._options
        sampler = sampler_of(data)
        joined_by = table_keys(data, self.item)
        keys = [options.table_key]
        if self.item and not options.table_key:
            usual = [name for name in _ID_COLUMNS if name not in self._schema.rules.fields]
            keys = [self.item, *(key for key, _ in joined_by), *usual]
        if config.eval_config.HasField("catalogue_table"):
            table = checked_table(config.eval_config.catalogue_table, data, _TABLE_AT)
        elif same := [(key, join) for key, join in joined_by if is_same_path(join.path, self._path)]:
            self._use(same[0][1].table, [options.table_key or same[0][0]])
            return []
        elif sampler and is_same_path(item_table_path(sampler), self._path):
            if sampler.HasField("table"):
                self._use(sampler.table, [options.table_key or sampler.table_key])
            options.attr_delimiter = sampler.attr_delimiter
            options.attr_fields.extend(sampler.attr_fields)
            return list(sampled_fields(data))
        elif self._is_the_input():
            self._is_input = True
            return list(self._schema.rules.stored)
        else:
            table = describe_id_table(self.files.files, data, list(filter(None, keys)))
        columns = [field.input_name for field in table.input_fields]
        stored = [name for name in columns if name in self._schema.rules.stored]
        if not self.item and not (options.table_key or stored):
            raise unknown_role("item")
        self._use(table, list(filter(None, keys)) or stored)
        self.item = self.item or options.table_key
        return [name for name in stored if name != options.table_key]

    def _use(self, table: DatasetConfig, keys: Sequence[str]) -> None:
        """`keys` are the names that the id's column may have."""
        columns = [field.input_name for field in table.input_fields]
        if not (key := next((name for name in keys if name in columns), "")):
            raise ConfigError(
                f'{CATALOGUE}: {self.path} has no column "{keys[0]}". Name the id\'s column in'
                " eval_config.catalogue_key, or describe a file without a header in catalogue_table.",
                AT,
            )
        self._options.table.CopyFrom(table)
        self._options.table_key = key

    def _is_the_input(self) -> bool:
        """One path in common is enough, since a command may name other eval files than the config does."""
        inputs = [path for paths in input_paths(self._pipe.config).values() for path in paths]
        files = split_paths(split_subset(path)[0] for path in inputs)
        return any(is_same_path(own, each) for each in files for own in split_paths(self._path))

    def _inferred_user(self) -> str:
        """The id that the group "user" reads alone, or else the one field that is read beside the item."""
        rules = self._schema.rules
        features = [feature for _, feature in self._schema.feature_configs]
        others = [each.feature_name for each in features if self.item not in rules.behind(each.input_names)]
        if user := self._sole_id(self._group("user")) or self._sole_id(others):
            return user
        raise unknown_role("user")

    def _group(self, name: str) -> list[str]:
        groups = self._pipe.config.model_config.feature_groups
        return list(feature_groups.names_in(group for group in groups if group.group_name == name))

    def _sole_id(self, feature_names: Sequence[str]) -> str:
        """The one stored field behind those features, if one of them reads it as an id. Otherwise ""."""
        features = [each for _, each in self._schema.feature_configs if each.feature_name in feature_names]
        fields = self._schema.rules.behind(name for feature in features for name in feature.input_names)
        is_id = any(
            tuple(each.input_names) == fields and each.feature_type in SINGLE_IDS for each in features
        )
        return fields[0] if is_id and len(fields) == 1 else ""
