"""How fast an input is read, where the time goes, and what would make it faster."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from easyinput.adapters import tf_data
from easyinput.adapters.bridge import user_errors
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import with_derived
from easyinput.errors import ConfigError
from easyinput.formats.compression import compression_of
from easyinput.pipeline import Pipeline
from easyinput.planning import batch_plan
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.decoder import Decoder
from easyinput.reading.input_files import Segment
from easyinput.reading.mixed_reader import MixedReader
from easyinput.reading.parallel import cores
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader

READING = "reading files"
FEATURES = "features"
BATCHING = "shuffling, sampling and batching"
HANDING_OVER = "handing batches to TensorFlow"

_SMALL_BATCH = 1024
_CACHEABLE_BYTES = 1 << 30


@dataclass(frozen=True)
class Speed:
    """The result of `easyinput bench`."""

    rows: int
    file_bytes: int | None
    """What those rows take on disk; None if the time ran out before the sample's end, or sources repeat."""
    seconds: float
    stages: dict[str, float]
    """CPU seconds for a million rows."""
    advice: list[str]


@dataclass(frozen=True)
class _Pass:
    """The timing of one pass over the batches. `is_whole` is false if the time ran out."""

    rows: int
    seconds: float
    cpu_seconds: float
    is_whole: bool


def measure(
    config: PipelineConfig,
    mode: str,
    encoded: bool,
    sample_bytes: int,
    seconds: float,
    tick: Callable[[], None],
) -> Speed:
    """Reads the start of the input three times, each time through more stages, for at most `seconds`."""
    pipe = Pipeline(config)
    pipe.config.data_config.num_epochs = 1
    pipe.config.data_config.bad_rows.ClearField("quarantine_path")
    if own := pipe.own_dataset(mode):
        raise ConfigError(f"{own.name} builds its own dataset. Time it with TensorFlow's profiler.")
    plan = batch_plan(pipe.schema, mode, encoded)
    reader = pipe.reader(mode, plan=plan, segments=[Segment(0, sample_bytes)])
    # The first batch loads the kernels.
    next(reader.batches(), None)
    stages, slowest = _first_stages(reader, seconds, tick)
    in_numpy = _timed(reader.batches(), reader, seconds, tick)
    dataset = tf_data.dataset(reader)
    with user_errors():
        whole = _timed(dataset, reader, seconds, tick)
    for name, run in ((BATCHING, in_numpy), (HANDING_OVER, whole)):
        stages[name] = max(1e6 * run.cpu_seconds / max(run.rows, 1) - sum(stages.values()), 0)
    advice = list(_advice(reader, config.data_config, stages, slowest))
    is_one_pass = whole.is_whole and not isinstance(reader, MixedReader)
    return Speed(
        whole.rows,
        min(reader.files.size, sample_bytes) if is_one_pass else None,
        whole.seconds,
        stages,
        advice,
    )


def _timed(batches: Iterable[Any], reader: Reader, limit: float, tick: Callable[[], None]) -> _Pass:
    """Times a pass up to its last batch, since closing an iterator can wait for tf.data's autotuner."""
    start = end = time.perf_counter(), time.process_time()
    batched = 0
    is_whole = True
    for _ in batches:
        end = time.perf_counter(), time.process_time()
        batched += reader.plan.batcher.batch_size
        tick()
        if not (is_whole := end[0] - start[0] <= limit):
            break
    # Rows are counted as they are read, which runs ahead of the batches, and only in a source's first pass.
    rows = reader.counts.rows if is_whole else min(reader.counts.rows, batched)
    if isinstance(reader, MixedReader):
        rows = batched
    return _Pass(rows, end[0] - start[0], end[1] - start[1], is_whole)


def _first_stages(
    reader: Reader, limit: float, tick: Callable[[], None]
) -> tuple[dict[str, float], Counter[str]]:
    """The CPU seconds of reading and of decoding a million rows, measured one split at a time.

    Also returns the seconds of each step on the first split, by the fields that it reads.
    """
    plan = replace(reader.plan.rows, filters=reader.filters)
    decoder = Decoder(plan, use_graph=reader.schema.data.decoder == DatasetConfig.GRAPH)
    no_steps = Plan([], plan.rules, plan.encoded, raw_fields=plan.fields)
    spent: Counter[str] = Counter()
    by_step: Counter[str] = Counter()
    rows = 0
    deadline = time.perf_counter() + limit
    clock = time.process_time()

    def charge(account: Any, name: str) -> None:
        nonlocal clock
        now = time.process_time()
        account[name] += now - clock
        clock = now

    with contextlib.closing(reader.scan(no_steps, ahead=1)) as splits:
        for split in splits:
            charge(spent, READING)
            decoder(split.records)
            charge(spent, FEATURES)
            for step in plan.steps if not rows else ():
                fields = FieldReader(CompiledBackend(), split.records.source, plan.rules)
                step.read(with_derived(fields, step.inputs), plan.encoded)
                charge(by_step, ", ".join(step.inputs[:3]) + (", ..." if len(step.inputs) > 3 else ""))
            rows += split.records.rows
            tick()
            if time.perf_counter() > deadline:
                break
    return {name: 1e6 * spent[name] / max(rows, 1) for name in (READING, FEATURES)}, by_step


def _advice(
    reader: Reader, data: DatasetConfig, stages: dict[str, float], by_step: Counter[str]
) -> Iterator[str]:
    batch_size = reader.plan.batcher.batch_size
    share = {name: seconds / (sum(stages.values()) or 1) for name, seconds in stages.items()}
    if data.decoder == DatasetConfig.GRAPH:
        yield "Remove decoder: GRAPH. The compiled decoder gives the same batches, several times faster."
    if not reader.plan.rows.encoded:
        yield "Take the encoded form if your model can: the parsed form makes a string for every id."
    if 0 < data.num_parallel_calls < cores():
        yield f"Remove num_parallel_calls, which allows {data.num_parallel_calls} of {cores()} cores."
    if compression := compression_of(reader.files.files[0]):
        yield f"Store the files uncompressed, or as Parquet: a {compression} file is inflated by one core."
    if batch_size < _SMALL_BATCH and share[BATCHING] + share[HANDING_OVER] > 0.5:
        yield f"Raise the batch size from {batch_size}: most of the time is a fixed cost for each batch."
    fits = reader.files.size < _CACHEABLE_BYTES
    if fits and data.num_epochs != 1 and not data.cache and share[READING] + share[FEATURES] > 0.5:
        yield "Set cache: true, so that only the first epoch reads and decodes."
    for fields, seconds in by_step.most_common(1):
        if len(by_step) > 2 and share[FEATURES] > 0.4 and seconds > 0.5 * sum(by_step.values()):
            yield f"Most feature time goes to {fields}. Shorter lists, or max_seq_len, would cut it."
