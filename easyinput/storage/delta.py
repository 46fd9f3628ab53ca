"""Delta tables: the files that are live at one version, as `deltalake` reads them from the log."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from easyinput.errors import DataError, needing_extra
from easyinput.storage.copies import objects_under
from easyinput.storage.forked import call_deltalake
from easyinput.storage.logged_tables import DELTA_LOG
from easyinput.storage.partitions import Partition
from easyinput.storage.ranges import download
from easyinput.storage.urls import as_folder, is_url, joined, local_path, shown

TABLES = "tables"
"""The key under which an input state has the version of each table, by the table's id."""

_LOG_FILE = re.compile(r"([0-9]{20})\.(checkpoint\.|json$)")
_FILES_AT_ONCE = 16
# With these, the live files as they stand are the table's rows. Two of them are checked by their use.
_HARMLESS_FEATURES = {
    "columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening",
    "typeWidening-preview", "variantType", "variantType-preview",
}  # fmt: skip


class LiveFile(NamedTuple):
    """A data file as the log describes it."""

    path: str
    name: str
    """Its path below the table."""
    partition: Partition


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One version of a table."""

    root: str = field(repr=False)
    id: str
    version: int
    schema: Any = field(repr=False)
    """In Arrow's types, with the partition columns."""
    files: Sequence[LiveFile] = field(repr=False)

    def __str__(self) -> str:
        return f"version {self.version} of the Delta table {shown(self.root)}"

    def has_column(self, name: str) -> bool:
        """Whether the schema has that column, member or map. Files from before it was added lack it."""
        name = name.casefold()
        return name in self._paths or any(name.startswith(path) for path in self._maps)

    @cached_property
    def _paths(self) -> set[str]:
        return {path for column in self.schema for path in _paths_in(column.name.casefold(), column.type)}

    @cached_property
    def _maps(self) -> list[str]:
        return [path for path in self._paths if path.endswith(".")]


class TableVersions:
    """The versions that one run reads. A table stays at the version that it had when it was first listed."""

    def __init__(self, state: Any = None) -> None:
        """`state` is any JSON that holds saved input states. Their tables get the versions of then."""
        self._saved = dict(_saved_versions(state))
        self._held: dict[str, Snapshot] = {}

    def as_state(self) -> dict[str, Any]:
        """JSON that gives another process the versions which have been read so far."""
        return {TABLES: {table.id: table.version for table in self._held.values()}}

    def snapshot(self, root: str, version: int | None = None) -> Snapshot:
        if version is not None:
            return _read(root, version)
        key = as_folder(root) if is_url(root) else os.path.realpath(root)
        if key not in self._held:
            self._held[key] = _read(root, None, self._saved)
        return self._held[key]


def _saved_versions(state: Any) -> Iterator[tuple[str, int]]:
    if isinstance(state, Mapping):
        if isinstance(tables := state.get(TABLES), Mapping):
            yield from ((key, version) for key, version in tables.items() if isinstance(version, int))
        state = list(state.values())
    if isinstance(state, (list, tuple)):
        for part in state:
            yield from _saved_versions(part)


def _read(root: str, version: int | None, saved: Mapping[str, int] | None = None) -> Snapshot:
    """At `version`, or else at the one that is saved for the table, or else at the latest."""
    with needing_extra("delta", f"{shown(root)} is a Delta table, which"):
        import deltalake  # noqa: F401
    with _local_log(root, version) as folder:
        if not os.path.isdir(os.path.join(folder, DELTA_LOG)):
            ending = f" with a version {version}" if version is not None else ""
            raise DataError(f"{shown(root)} is no Delta table{ending}. Check the path.")
        found = call_deltalake(_read_log, root, folder, version, saved or {})
    return found if isinstance(found, Snapshot) else _read(root, found)


def _read_log(root: str, folder: str, version: int | None, saved: Mapping[str, int]) -> Snapshot | int:
    """The table, or the version that is saved for it if that is another one."""
    import deltalake

    try:
        table = deltalake.DeltaTable(folder, version=version)
        wanted = saved.get(str(table.metadata().id), table.version())
        return _snapshot(root, table) if wanted == table.version() else wanted
    except (deltalake.exceptions.DeltaError, OSError, ValueError) as error:
        raise _unreadable(root, version, error) from None


def _unreadable(root: str, version: int | None, error: Exception) -> DataError:
    # A backtrace may follow the first line.
    reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
    if version is None:
        return DataError(f"{shown(root)}: the log of this Delta table cannot be read ({reason}).")
    return DataError(
        f"{shown(root)}: version {version} of this Delta table cannot be read ({reason})."
        " Old versions expire. Name one that the log has with #version=, in a new run."
    )


def _snapshot(root: str, table: Any) -> Snapshot:
    import pyarrow as pa

    actions = pa.table(table.get_add_actions())
    _refuse_what_changes_rows(root, table, actions)
    partitions = actions["partition"].to_pylist() if "partition" in actions.column_names else []
    names = [unquote(path) for path in actions["path"].to_pylist()]
    files = [
        LiveFile(joined(root, name), name, {key: _spelt(value) for key, value in (values or {}).items()})
        for name, values in zip(names, partitions or [{}] * len(names), strict=True)
    ]
    schema = pa.schema(table.schema().to_arrow())
    files.sort(key=lambda file: file.name)
    return Snapshot(root, str(table.metadata().id), table.version(), schema, files)


def _refuse_what_changes_rows(root: str, table: Any, actions: Any) -> None:
    place = f"{shown(root)}: this Delta table"
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        raise DataError(
            f"{place} has column mapping, so its files name columns otherwise than the table does."
            " Copy it to a table without delta.columnMapping.mode."
        )
    if "deletion_vector" in actions.column_names and actions["deletion_vector"].null_count < len(actions):
        raise DataError(
            f"{place} has deletion vectors, so its files hold deleted rows."
            " Rewrite them with REORG TABLE ... APPLY (PURGE)."
        )
    if unknown := set(table.protocol().reader_features or ()) - _HARMLESS_FEATURES:
        raise DataError(f"{place} needs the reader feature {min(unknown)}. Copy it to a table without that.")


def _spelt(value: Any) -> bytes:
    """A partition's value as Spark names its folder."""
    if value is None or isinstance(value, bytes):
        return value or b""
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return str(value).removesuffix("+00:00" if hasattr(value, "tzinfo") else "").encode()


def _paths_in(name: str, kind: Any) -> Iterator[str]:
    """The dotted names in a column. One that ends in a dot is a map's, and may go on in any way."""
    import pyarrow as pa

    yield name
    if pa.types.is_map(kind):
        yield f"{name}."
    elif pa.types.is_struct(kind):
        for member in kind:
            yield from _paths_in(f"{name}.{member.name.casefold()}", member.type)
    elif kind.num_fields:
        yield from _paths_in(name, kind.value_type)


@contextlib.contextmanager
def _local_log(root: str, version: int | None) -> Iterator[str]:
    """A folder on this machine with the table's log.

    `deltalake` has clients of its own for some stores, but they would need other settings than the data.
    """
    if not is_url(root) or local_path(root):
        yield local_path(root) or root
        return
    objects = objects_under(joined(root, DELTA_LOG))
    with (
        tempfile.TemporaryDirectory(prefix="easyinput-") as folder,
        ThreadPoolExecutor(_FILES_AT_ONCE) as pool,
    ):
        names = _needed(list(objects), version)
        list(pool.map(download, map(objects.get, names), [Path(folder, DELTA_LOG, name) for name in names]))
        yield folder


def _needed(names: Sequence[str], version: int | None) -> list[str]:
    """The files of a log from the last checkpoint but one, since the last may be half written."""
    matches = [match for match in map(_LOG_FILE.match, names) if match]
    matches = [match for match in matches if version is None or int(match[1]) <= version]
    checkpoints = sorted({match[1] for match in matches if match[2] != "json"})
    first = checkpoints[-2] if len(checkpoints) > 1 else ""
    sidecars = [name for name in names if name.startswith("_sidecars/")]
    return [match.string for match in matches if match[1] >= first] + sidecars
