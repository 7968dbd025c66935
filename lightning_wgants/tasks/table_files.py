"""Write generated rows as a CSV, TSV or Parquet file, some at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lightning_wgants.networks import Sampler
from lightning_wgants.networks.rows import row_fields
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables.options import PARQUET
from lightning_wgants.spaces.writing import text_frame, typed_frame

_VALUES_AT_ONCE = 2**21


def write_table(batches: Iterator[np.ndarray], sampler: Sampler, suffix: str, path: Path) -> None:
    space, fields = sampler.space.require_rows(), row_fields(sampler)
    if suffix in PARQUET:
        _write_parquet(batches, fields, path)
        return
    # A decimal comma goes with the delimiter that it came with.
    delimiter = "\t" if suffix == ".tsv" else ";" if space.delimiter == ";" else ","
    with path.open("w", encoding="utf-8", newline="") as file:
        for start, values in _parts(batches):
            frame = text_frame(fields, values, start)
            frame.to_csv(file, sep=delimiter, index=False, header=space.has_header and not start, lineterminator="\n")


def _write_parquet(batches: Iterator[np.ndarray], fields: Sequence[Field], path: Path) -> None:
    # A column of objects takes its type from its cells, so the schema comes from a row without blanks.
    example = typed_frame(fields, np.zeros((1, len(fields))))
    schema = pa.Schema.from_pandas(example, preserve_index=False)
    for k, field in enumerate(schema):
        if pa.types.is_null(field.type):
            schema = schema.set(k, field.with_type(pa.string()))
        elif pa.types.is_decimal(field.type):
            schema = schema.set(k, field.with_type(pa.decimal128(38, field.type.scale)))
    with pq.ParquetWriter(path, schema) as writer:
        for start, values in _parts(batches):
            frame = typed_frame(fields, values, start).rename(columns=str)
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))


def _parts(batches: Iterator[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Larger parts, each with the number of its first row."""
    start, waiting = 0, []
    for batch in batches:
        waiting.append(batch)
        if sum(part.size for part in waiting) >= _VALUES_AT_ONCE:
            yield start, (values := np.concatenate(waiting))
            start, waiting = start + len(values), []
    if waiting:
        yield start, np.concatenate(waiting)
