"""Integers keep every digit, and an invalid cell never changes a column's type."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_types import file_through, frame_through

from lightning_wgants import tasks
from lightning_wgants.datamodules import TableDataModule
from lightning_wgants.errors import InputError


def write_integers(integers, suffix):
    amounts = np.arange(len(integers)) / 7
    path = Path(f"table.{suffix}")
    if suffix == "csv":
        cells = ["" if integer is None else integer for integer in integers]
        path.write_text("mask,amount\n" + "".join(f"{cell},{x}\n" for cell, x in zip(cells, amounts, strict=True)))
    else:
        arrow_type = pa.uint64() if max(filter(None, integers)) >= 2**63 else pa.int64()
        pq.write_table(pa.table({"mask": pa.array(integers, arrow_type), "amount": amounts}), path)
    return path


def read_integers(path):
    if Path(path).suffix == ".csv":
        return [int(cell) if cell else None for cell in pd.read_csv(path, dtype=str, na_filter=False)["mask"]]
    return pq.read_table(path)["mask"].to_pylist()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "values",
    [
        [2**53 + 1, 2**60 + 7, 2**60 + 8, 5],
        [-(2**63), 2**63 - 1, None],
        [2**64 - 1, 2**64 - 2, 1],
    ],
)
def test_frequent_large_integers_come_back_exactly(values, suffix):
    path = write_integers(values * 50, suffix)
    for output_path in ("samples.csv", "samples.parquet"):
        assert set(read_integers(file_through(path, output_path))) == set(values)
    assert {None if pd.isna(value) else int(value) for value in frame_through(path)["mask"]} == set(values)


def test_integers_beyond_64_bits_come_back_exactly():
    values = [10**30 + 1, -(10**25) - 3]
    path = write_integers(values * 50, "csv")
    for output_path in ("samples.csv", "samples.parquet"):
        assert set(map(int, read_integers(file_through(path, output_path)))) == set(values)
    frame = pd.DataFrame({"mask": pd.Series(values * 50, dtype=object), "amount": np.arange(100) / 7})
    assert set(map(int, frame_through(frame)["mask"])) == set(values)


@pytest.mark.parametrize(("first", "step"), [(2**60 + 1, 1), (1_700_000_000 * 10**9, 10**9), (2**54, 2**44 + 1)])
def test_a_range_of_large_integers_keeps_its_bounds_step_and_sentinel(first, step):
    integers = [first + step * index for index in range(800)]
    samples = read_integers(file_through(write_integers([*integers, *[2**63 - 1] * 80], "csv"), "samples.csv"))
    range_samples = [integer for integer in samples if integer != 2**63 - 1]
    assert len(samples) - len(range_samples) > 60
    assert min(integers) <= min(range_samples) and max(range_samples) <= max(integers) + step
    assert len(set(range_samples)) > 400
    if step == 10**9:
        assert not any(integer % step for integer in range_samples)
    else:
        assert 0.4 < np.mean([integer % 2 for integer in range_samples]) < 0.6


@pytest.mark.parametrize("template", ["{}", "{}.0"])
def test_large_decimal_integers_come_back_exactly(template):
    texts = [template.format(2**60 + offset) for offset in (1, 2, 3)]
    decimals = [*map(Decimal, texts), None]
    frame = pd.DataFrame({"mask": decimals * 50, "amount": np.arange(200) / 7})
    frame.to_parquet("table.parquet")
    frame.to_csv("table.csv", index=False)
    assert set(frame_through(frame)["mask"]) == set(decimals)
    assert set(read_integers(file_through("table.parquet", "samples.parquet"))) == set(decimals)
    for path in ("table.parquet", "table.csv"):
        assert set(pd.read_csv(file_through(path, "samples.csv"), dtype=str)["mask"].dropna()) == set(texts)


def test_the_error_for_an_invalid_cell_says_what_a_declaration_publishes():
    table = pd.DataFrame({"salary": ["#DIV/0!", *(f"{50_000 + index}.25" for index in range(39))], "age": range(40)})
    with pytest.raises(InputError, match=r"Fix or empty the cell.*publishes all of its real values"):
        TableDataModule(table).prepare_data()


def test_where_fixes_a_large_integer(wgants):
    path = write_integers([2**60 + 7, 2**60 + 8] * 50, "csv")
    checkpoint_path = tasks.fit("table/wgan_ts", options={"data.path": path, "trainer.max_steps": 1}).checkpoint
    wgants("sample", checkpoint_path, "--where", f"mask={2**60 + 7}", "--out=samples.csv")
    assert set(read_integers("samples.csv")) == {2**60 + 7}


@pytest.mark.parametrize("invalid_cell", ["#DIV/0!", "#VALUE!", "########", "tbd"])
@pytest.mark.parametrize("template", ["{}.25", "{}", "2024-01-{}"])
@pytest.mark.parametrize("row_count", [6, 15])
def test_an_invalid_cell_in_a_short_table_is_named(invalid_cell, template, row_count):
    cells = [template.format(13 + index) for index in range(row_count)]
    cells[2] = invalid_cell
    pd.DataFrame({"age": range(30, 30 + row_count), "value": cells}).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match=f"line 4, column value, has '{invalid_cell}'"):
        TableDataModule("table.csv").prepare_data()


@pytest.mark.parametrize("cells", [["1", "2", "3", "#REF!"] * 20, ["#DIV/0!"] * 70 + ["1.5", "2.5"] * 5])
def test_spreadsheet_errors_never_become_levels(cells):
    pd.DataFrame({"age": range(80), "value": cells}).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="column value, has '#"):
        TableDataModule("table.csv").prepare_data()
