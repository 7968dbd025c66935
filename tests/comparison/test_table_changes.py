"""Changes of schema, type, unit, missing fraction and cardinality in tables, and equivalent forms of one table."""

import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lightning_wgants import compare
from lightning_wgants.errors import InputError

ROW_COUNT = 200
LARGE_INTEGER = 2**60
WORDS = ["late", "parcel", "arrived", "broken", "thanks", "very", "fast", "refund", "please", "wrong"]


def generate_orders(seed, row_count=ROW_COUNT):
    """Different seeds give one distribution, with disjoint identifiers."""
    random = np.random.default_rng(seed)
    numbers = seed * row_count + np.arange(row_count)
    return pd.DataFrame(
        {
            "order_id": numbers,
            "invoice": [f"INV-{number}" for number in numbers],
            "session": [str(uuid.UUID(bytes=random.bytes(16))) for _ in numbers],
            "email": [f"user{number}@example.org" for number in numbers],
            "plan_id": random.choice(["basic", "pro"], row_count),
            "store_id": random.integers(1, 6, row_count),
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=row_count), "D")),
            "mass": [f"{number} kg" for number in random.integers(1, 900, row_count)],
            "route": [f"{number:.1f}mi" for number in random.uniform(1, 900, row_count)],
            "price": [f"${number}" for number in random.integers(1, 900, row_count)],
            "amount": random.normal(size=row_count),
            "discount": np.where(random.random(row_count) < 0.1, 5.0, np.nan),
            "comment": [" ".join(random.choice(WORDS, count)) for count in random.integers(5, 12, row_count)],
        }
    )


def mask_first(series, fraction, value=None):
    return series.astype(object).mask(np.arange(len(series)) < fraction * len(series), value)


CHANGES = {
    "dates become errors": ("day", lambda x: "#VALUE!", ("type", "date", "text")),
    "some dates become errors": ("day", lambda x: mask_first(x, 0.2, "#VALUE!"), ("share of", 0, 0.2)),
    "dates become serial numbers": ("day", lambda x: 45000 + x.dt.dayofyear, ("type", "date", "number")),
    "numbers become errors": ("amount", lambda x: "#DIV/0!", ("type", "number", "text")),
    "some numbers become errors": ("amount", lambda x: mask_first(x, 0.05, "#REF!"), ("share of #REF!", 0, 0.05)),
    "some numbers become infinite": ("amount", lambda x: mask_first(x, 0.2, -np.inf), ("share infinite", 0, 0.2)),
    "unit": ("mass", lambda x: x.str.replace("kg", "g"), ("unit", "kg", "g")),
    "unit removed": ("mass", lambda x: x.str.replace(" kg", ""), ("unit", "kg", "number")),
    "unit of some cells": ("mass", lambda x: mask_first(x, 0.05, "7 g"), ("share of g", 0, 0.05)),
    "unknown unit": ("route", lambda x: x.str.replace("mi", "yd"), ("unit", "mi", "yd")),
    "currency": ("price", lambda x: x.str.replace("$", "¥"), ("unit", "$", "¥")),
    "currency code": ("price", lambda x: x.str.replace("$", "CAD "), ("unit", "$", "CAD")),
    "identifier emptied": ("email", lambda x: "", ("share blank", 0, 1)),
    "numeric identifier partly missing": ("order_id", lambda x: mask_first(x, 0.1), ("share blank", 0, 0.1)),
    "text partly missing": ("comment", lambda x: mask_first(x, 0.1), ("share blank", 0, 0.1)),
    "identifier placeholder": ("order_id", lambda x: mask_first(x, 0.05, -1), ("share of -1", 0, 0.05)),
    "identifiers repeated": ("order_id", lambda x: x // 2, ("share of duplicates", 0, 0.5)),
    "identifier changes type": ("order_id", lambda x: "A" + x.astype(str), ("type", "number", "text")),
    "sparse column emptied": ("discount", lambda x: np.nan, None),
    "identifier collapsed": ("session", lambda x: x[0], None),
    "numeric identifier collapsed": ("order_id", lambda x: 7, None),
    "category named id collapsed": ("plan_id", lambda x: "pro", None),
    "numeric category named id collapsed": ("store_id", lambda x: 3, None),
    "identifier truncated": ("session", lambda x: x.str[:8], None),
    "text truncated": ("comment", lambda x: x.str[:30], None),
}


@pytest.mark.parametrize("case", CHANGES)
def test_changed_column_is_reported(case):
    name, change, expected = CHANGES[case]
    after = generate_orders(1)
    result = compare(generate_orders(0), after.assign(**{name: change(after[name])}))
    assert result.different
    assert name in result.columns
    if expected:
        reported = result.columns[name]
        assert reported.what.startswith(expected[0])
        assert (reported.a, reported.b) == pytest.approx(expected[1:])


@pytest.mark.parametrize("name", ["order_id", "email", "amount", "day"])
def test_dropped_or_added_column_fails_check(wgants, capsys, name):
    generate_orders(0, 5).to_csv("full.csv", index=False)
    generate_orders(0, 5).drop(columns=name).to_csv("partial.csv", index=False)
    with pytest.raises(SystemExit, match="3"):
        wgants("distance", "full.csv", "partial.csv", "--check", "--plot=where.png")
    assert "column: present to absent" in capsys.readouterr().out
    result = json.loads(wgants("distance", "partial.csv", "full.csv", "--json", "--columns", name, "mass"))
    assert result["columns"] == {name: {"what": "column", "a": "absent", "b": "present", "gap": 1, "p_value": 0}}
    assert result["not_tested"][name] == "in one table only"


def test_tables_without_common_columns_are_different():
    result = compare(pd.DataFrame({"x": [1, 2]}), pd.DataFrame({"y": [1, 2]}))
    assert (result.different, set(result.columns), result.distance) == (True, {"x", "y"}, None)
    assert result.plot().width >= 300


@pytest.mark.parametrize("format_code", ["P{:05d}".format, int])
@pytest.mark.parametrize("has_other_column", [False, True])
def test_disjoint_postcodes_are_different(format_code, has_other_column):
    random = np.random.default_rng(0)
    code_sets = (10_000 + random.permutation(3000)).reshape(2, -1)

    def draw_table(codes):
        table = pd.DataFrame({"area": [format_code(code) for code in random.choice(codes, 1500)]})
        return table.assign(amount=random.normal(size=len(table))) if has_other_column else table

    assert "area" in compare(draw_table(code_sets[0]), draw_table(code_sets[1])).columns
    assert not compare(draw_table(code_sets[0]), draw_table(code_sets[0]), level=0.01).different


def test_unique_postcodes_are_tested_by_prefix():
    before, after = (pd.DataFrame({"postcode": [f"{area}{index} 1AA" for index in range(300)]}) for area in "NE")
    assert compare(before, after).different


def test_fresh_identifiers_are_not_different_and_are_listed():
    before = generate_orders(0)
    fresh = generate_orders(7)[["order_id", "invoice", "session", "email"]]
    result = compare(before, before.assign(**fresh))
    assert result.p_value > 0.9
    assert set(result.not_tested) == set(fresh)
    assert "comment" in compare(before, generate_orders(1)).not_tested
    assert not compare(before[["email"]], fresh[["email"]]).different
    assert compare(before, before, columns=["amount"]).not_tested.keys() == set(before) - {"amount"}


def test_false_positives_of_real_halves_stay_at_the_level(real_data):
    table = pd.read_csv(real_data / "tables" / "penguins.csv")
    halves = (table.sample(frac=1, random_state=seed) for seed in range(20))
    rejection_count = sum(compare(rows[:172], rows[172:]).different for rows in halves)
    assert rejection_count <= stats.binom.ppf(0.995, 20, 0.05)


@pytest.mark.filterwarnings("error")
def test_other_forms_of_one_table_are_not_different():
    table = generate_orders(0).assign(
        ratio=lambda x: x.amount.mask(x.index < 20, np.inf),
        wait=lambda x: pd.to_timedelta(x.store_id, "h"),
        sent=lambda x: x.day.dt.tz_localize("Europe/Oslo"),
        month=lambda x: x.day.dt.to_period("M").dt.start_time,
        account_id=lambda x: LARGE_INTEGER + x.order_id,
    )
    table.to_parquet("table.parquet")
    table.to_csv("indexed.csv")
    table.to_csv("european.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    table.to_csv("american.csv", date_format="%m/%d/%Y", index=False)
    retyped = table.astype({"order_id": float, "store_id": "category", "amount": "float32"}).iloc[:, ::-1]
    retyped = retyped.assign(sent=table.sent.dt.tz_convert("Asia/Tokyo"))
    for other in ("indexed.csv", "european.csv", "american.csv", retyped):
        assert compare("table.parquet", other).p_value > 0.9
    assert compare("european.csv", "american.csv").p_value > 0.9


def test_ambiguous_dates_are_tested():
    before = pd.DataFrame({"day": [f"0{1 + index % 9}/02/2024" for index in range(50)]})
    result = compare(before, before.assign(day=before.day.str.replace("2024", "2025")))
    assert result.different
    assert "order of day and month" in result.not_tested["day"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(("base", "dtype"), [(LARGE_INTEGER, object), (2**63, "UInt64"), (Decimal(2**70), object)])
def test_integers_above_float_precision_are_different(suffix, base, dtype):
    for name, offset in (("a", 7), ("b", 8)):
        table = pd.DataFrame({"total": pd.Series([base + offset] * 30 + [None], dtype=dtype), "x": 1})
        table.to_csv(f"{name}.csv", index=False) if suffix == ".csv" else table.to_parquet(f"{name}.parquet")
    assert list(compare(f"a{suffix}", f"b{suffix}").columns) == ["total"]
    assert not compare(f"a{suffix}", f"a{suffix}").different


def test_nested_cells_are_tested():
    before = pd.DataFrame({"tags": [["a"], ["b", "c"]] * 30})
    assert compare(before, pd.DataFrame({"tags": [["a"]] * 60})).different


@pytest.mark.parametrize("column_count", [1, 3])
def test_empty_rows_of_a_file_are_missing_values(column_count):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(ROW_COUNT, column_count)), columns=list("xyz")[:column_count])
    incomplete = table.copy()
    incomplete[1::4] = np.nan
    incomplete.to_csv("incomplete.csv", index=False)
    assert compare(table, "incomplete.csv").columns["x"].b == pytest.approx(0.25)
    assert not compare(incomplete, "incomplete.csv").different
    Path("spaced.csv").write_text(table.to_csv(index=False).replace("\n", "\n\n"))
    assert not compare(table, "spaced.csv").different


def test_invalid_cell_in_one_table_never_passes():
    before = generate_orders(0)
    after = before.assign(amount=mask_first(before.amount, 1 / ROW_COUNT, "lost"))
    with pytest.raises(InputError, match="row 1, column amount, has 'lost'"):
        compare(before, after)
    assert not compare(after, after).different
