"""Columns keep their types, on the way into a space and back. A perfect generator stands in for a trained one."""

import datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from people import people
from scipy.stats import ks_2samp

from lightning_wgants.datamodules import TableDataModule
from lightning_wgants.spaces import space_from_state, space_state
from lightning_wgants.spaces.bins import Bins
from lightning_wgants.spaces.writing import typed_frame
from lightning_wgants.tasks.table_files import write_table


def through(table, **options):
    data = TableDataModule(table, **options)
    space = space_from_state(space_state(data.space))
    assert space == data.space
    return space, space.decode(space.floats(data.train_set[np.arange(len(data.train_set))])).numpy()


def frame_through(table, **options):
    space, values = through(table, **options)
    return typed_frame(space.fields, values)


def file_through(name, out, **options):
    space, values = through(name, **options)
    write_table(iter([values]), SimpleNamespace(space=space), Path(out).suffix, Path(out))
    return out


def kinds(**columns):
    pd.DataFrame(columns).assign(x=np.arange(60) / 8).to_csv("t.csv", index=False)
    return {field.name: field.kind for field in TableDataModule("t.csv").space.fields if field.name != "x"}


def test_what_each_column_is_taken_for():
    people().to_csv("t.csv", index=False)
    assert [field.kind for field in TableDataModule("t.csv").space.fields] == [
        *("identifier", "identifier", "integer", "number", "number", "integer"),
        *("boolean", "number", "category", "date", "text"),
    ]
    n = np.arange(60)
    assert kinds(
        zip=["02134", "10001", "94110"] * 20,
        phone=5550001000 + 7 * n,
        phones=n % 4,
        name=[f"Name {k % 25}" for k in n],
        product_name=["Bolt", "Nut"] * 30,
        code=[f"K{k}Z" for k in n],
        contact=[f"a{k % 6}@example.org" for k in n],
        notes=["Paid by card", "", "Came late"] * 20,
        opinion=["I do not agree at all.", "I agree with all of it."] * 30,
        nothing=[""] * 60,
        age=n,
        at=[f"{k // 6:02d}:{k:02d}" for k in n],
    ) == {
        **dict.fromkeys(("zip", "product_name", "opinion"), "category"),
        **dict.fromkeys(("phone", "name", "code", "contact"), "identifier"),
        **dict.fromkeys(("notes", "nothing"), "text"),
        **dict.fromkeys(("phones", "age"), "integer"),
        "at": "date",
    }


def test_the_user_overrules():
    types = {"age": "category", "user_id": "integer", "town": "text", "height": "identifier"}
    made = frame_through(people(), types=types)
    assert made.user_id.between(4000, 4599).all() and made.town.isna().all() and made.height.is_unique
    assert made.age.dtype == "int64" and set(made.age) == set(range(18, 80))
    for types, message in (({"agee": "text"}, "no column 'agee'"), ({"age": "word"}, "Unknown type")):
        with pytest.raises(ValueError, match=message):
            through(people(), types=types)
    with pytest.raises(ValueError, match="row 1, column height"):
        through(people(), types={"height": "integer"})


def varied(count=200):
    random = np.random.default_rng(0)
    small, gaps = random.integers(0, 100, count), random.random(count) < 0.2
    days = pd.Timestamp(2024, 3, 1) + pd.to_timedelta(small, "D")
    return pd.DataFrame(
        {
            "int8": small.astype("int8"),
            "nullable": pd.Series(small, dtype="Int64").mask(gaps),
            "single": random.normal(size=count).round(2).astype("float32"),
            "maybe": pd.Series(small > 50, dtype="boolean").mask(gaps),
            "grade": pd.Categorical.from_codes(small % 3 - gaps, ["low", "mid", "high", "unused"], ordered=True),
            "coded": pd.Categorical(small % 4 * 10),
            "word": pd.Series(np.array(["a", "b"])[small % 2]).mask(gaps),
            "digits": pd.Series(small % 3).astype(str),
            "zoned": days.tz_localize("Europe/Oslo"),
            "day": pd.Series(days.date).mask(gaps, None),
            "written": pd.Series(days.strftime("%d %b %Y")),
            "span": pd.to_timedelta(small, "min"),
            "money": [Decimal(int(k)) / 4 for k in small],
            "constant": 7.5,
        }
    )


def test_a_frame_keeps_its_dtypes():
    real = varied()
    made = frame_through(real)
    expected = real.assign(grade=real.grade.cat.remove_unused_categories())
    pd.testing.assert_series_equal(made.dtypes, expected.dtypes)
    for name in ("maybe", "grade", "coded", "word", "digits", "constant"):
        assert set(made[name].dropna()) == set(real[name].dropna())
    assert (made.zoned.dt.hour == 0).all() and made.zoned.between(real.zoned.min(), real.zoned.max()).all()
    assert type(made.day.dropna().iloc[0]) is datetime.date and type(made.money[0]) is Decimal
    assert pd.to_datetime(made.written, format="%d %b %Y").dt.year.eq(2024).all()
    assert (made.single == made.single.astype(float).round(2).astype("float32")).all()
    assert (made.span.dt.seconds % 60 == 0).all()
    assert frame_through(pd.DataFrame(np.eye(3).repeat(9, 0))).columns.tolist() == [0, 1, 2]


def test_a_text_column_with_one_filled_cell_stays_blank():
    table = pd.DataFrame({"x": np.arange(100) / 7, "word": ["secret", *[None] * 99]})
    assert frame_through(table).word.isna().all()


@pytest.mark.parametrize(("row_count", "has_real_levels"), [(2100, True), (210, False)])
def test_a_categorical_of_many_integers_keeps_integer_levels(row_count, has_real_levels):
    table = pd.DataFrame({"x": np.arange(row_count) / 7, "code": pd.Categorical(np.arange(row_count) % 70)})
    samples = frame_through(table)
    assert samples.code.cat.categories.dtype == "int64"
    assert set(samples.code.isin(range(70))) == {has_real_levels}


def test_parquet_keeps_its_types():
    varied().assign(remarks="A thing that was said", id=range(200)).to_parquet("t.parquet")
    made, real = (pd.read_parquet(name) for name in (file_through("t.parquet", "made.parquet"), "t.parquet"))
    pd.testing.assert_series_equal(made.dtypes.astype(str), real.dtypes.astype(str))
    assert pd.read_csv(file_through("t.parquet", "made.csv")).columns.tolist() == real.columns.tolist()


def test_text_comes_back_as_it_was_spelt():
    rows = [
        f"{k % 7 + 1},50 €;{k % 28 + 1:02d}.03.2024;{'TRUE' if k % 2 else 'FALSE'};{k % 4 or 'NA'}; ja"
        for k in range(280)
    ]
    Path("t.csv").write_bytes("\r\n".join(["Preis;Tag;gut;Größe;wahl", *rows]).encode("cp1252"))
    made, real = (
        pd.read_csv(name, sep=";", dtype=str, na_filter=False, encoding=encoding)
        for name, encoding in ((file_through("t.csv", "made.csv"), "utf-8"), ("t.csv", "cp1252"))
    )
    assert made.columns.tolist() == real.columns.tolist()
    assert all(set(made[name]) <= set(real[name]) and made[name].nunique() >= real[name].nunique() - 3 for name in real)


def test_a_table_of_words_alone():
    Path("t.csv").write_text(
        "Survey,,\n\n" + pd.DataFrame({"a": list("xyz") * 20, "b": list("pq") * 30, "c": "NA"}).to_csv(index=False)
    )
    assert frame_through("t.csv").columns.tolist() == ["a", "b", "c"]
    Path("t.csv").write_text("".join(f"{a},{b}\n" for a in "xyz" for b in "pq" * 9))
    assert Path(file_through("t.csv", "made.csv")).read_text()[0] in "xyz"


def test_words_stay_words_in_a_spreadsheet():
    pd.DataFrame({"=A1": ["=1+1", "@SUM(A1)", "-", "-5"] * 20, "x": range(-80, 0)}).to_csv("t.csv", index=False)
    made = pd.read_csv(file_through("t.csv", "made.csv"))
    assert set(made["'=A1"]) == {"'=1+1", "'@SUM(A1)", "-", "-5"} and (made.x < 0).all()
    assert set(frame_through("made.csv")["=A1"]) == {"=1+1", "@SUM(A1)", "-", "-5"}


def test_dates_that_could_be_either_way_are_refused():
    Path("t.csv").write_text("day,x\n" + "".join(f"0{k % 3 + 1}/0{k % 2 + 7}/2024,{k}\n" for k in range(60)))
    with pytest.raises(ValueError, match="01/07/2024 could have the day or the month first"):
        through("t.csv")
    assert set(frame_through("t.csv", types={"day": "%m/%d/%Y"}).day.dt.month) == {1, 2, 3}
    Path("t.csv").write_text(Path("t.csv").read_text() + "13/07/2024,5\n")
    assert set(frame_through("t.csv").day.dt.month) == {7, 8}


def test_a_stray_word_among_numbers_is_named():
    Path("t.csv").write_text(people().to_csv(index=False).replace(f",{people().mass[40]},", ",heavy,", 1))
    with pytest.raises(ValueError, match=r"line \d+, column mass, has 'heavy'"):
        through("t.csv")


@pytest.mark.parametrize("seed", range(12))
def test_bins_follow_a_column_and_stay_inside_it(seed):
    random = np.random.default_rng(seed)
    size = int(random.choice([6, 100, 5000]))
    column = [random.lognormal(size=size), random.poisson(3, size) * 5.0, random.normal(size=size).round(2)][seed % 3]
    column[random.random(size) < 0.3 * (seed % 2)] = 0
    bins = Bins.of_numbers(column)
    assert sum(bins.counts) == size and min(bins.counts) >= 5
    made = bins.inside(random.choice(len(bins.counts), 5000, p=np.divide(bins.counts, size)), random.random(5000))
    assert column.min() <= made.min() and made.max() <= column.max()
    assert size == 6 or ks_2samp(column, made).statistic < 0.03 + 5 / size
    assert seed % 3 == 0 or (made == (made / 5).round() * 5 if seed % 3 == 1 else made == made.round(2)).all()


def test_a_space_keeps_no_rows_own_values():
    real = people().assign(exact=np.random.default_rng(1).lognormal(size=600))
    real.loc[:4, "town"] = [f"Hamlet{k}" for k in range(5)]
    space, _ = through(real)
    stored = space_state(space).numpy().tobytes().decode()
    assert not any(word in stored for word in ("someone", "visit", "Hamlet"))
    assert not np.isin(real.exact, space.bins[-1].lows + space.bins[-1].highs).any()
    made = frame_through(real)
    for name in ("user_id", "email"):
        assert made[name].is_unique and not made[name].isin(real[name]).any()
    assert not frame_through(made).email.isin(made.email).any()


def test_many_levels_are_lined_up_by_what_goes_with_them():
    random = np.random.default_rng(0)
    place, region = random.integers(2000, size=20_000), random.integers(6, size=2000)
    data = TableDataModule(
        pd.DataFrame({"place": [f"p{k}" for k in place], "region": [f"r{k}" for k in region[place]]}),
        types={"place": "category"},
    )
    assert data.space.size == 7
    along = region[[int(level[1:]) for level in data.space.fields[0].levels]]
    assert np.count_nonzero(np.diff(along)) < 100  # 1,667 by chance


def test_a_rows_side_follows_its_content():
    real = people()
    changed = pd.concat([real[::-1].assign(user_id=range(600)), real[:9].assign(town="Agra")], ignore_index=True)
    before, after = TableDataModule(real), TableDataModule(changed)
    assert set(before.held_out.members) == {599 - k for k in after.held_out.members if k < 600}
    after.follow(before.split_record, before.space)
    known = np.flatnonzero(after.train_set.members < 600)
    made = typed_frame(after.space.fields, after.space.decode(after.space.floats(after.train_set[known])).numpy())
    assert made.town.tolist() == changed.town[after.train_set.members[known]].tolist()


def test_ties_are_spread_afresh():
    data = TableDataModule(people(5000))
    batch = data.train_set[np.arange(4000)]
    first, second = (data.space.for_training(batch, torch.float32, torch.rand)[:, 0] for _ in range(2))
    assert len(first.unique()) > 3900 and not torch.equal(first, second)


def test_repeated_identifiers_and_compact_dates():
    n = np.arange(60)
    assert kinds(
        patient_number=100 + n // 6,
        held=483920117 + 90001 * (n // 6),
        doctor=[f"Name {k % 25}" for k in n],
        day=20240101 + n % 28,
        stamp=1700000000 + 4001 * n,
        description=["Red wine", "White wine"] * 30,
        level=["n.d." if k % 5 == 0 else k / 4 for k in n],
    ) == {
        **dict.fromkeys(("patient_number", "held", "doctor"), "identifier"),
        "day": "date",
        "stamp": "integer",
        "description": "category",
        "level": "number",
    }


def test_rare_flags_stay_and_stand_ins_do_not_spread():
    n = np.arange(400)
    made = frame_through(pd.DataFrame({"flag": (n < 7).astype(int), "x": np.where(n < 4, 99999, n), "y": n / 7}))
    assert made.flag.any() and made.x.max() < 1000


def test_an_offset_keeps_its_clock():
    stamps = [f"2024-03-{k % 28 + 1:02d}T00:30:00+02:00" for k in range(280)]
    pd.DataFrame({"at": stamps, "x": range(280)}).to_csv("t.csv", index=False)
    assert set(pd.read_csv(file_through("t.csv", "made.csv"))["at"]) <= set(stamps)


def test_unusual_types_reach_a_file():
    base = varied().set_index("int8")
    real = pd.DataFrame(
        {
            "day": base.day.astype("date32[pyarrow]"),
            "money": base.money.astype(pd.ArrowDtype(pa.decimal128(8, 2))),
            "word": base.word.astype(pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
            "zoned": base.zoned.astype(object),
            "sparse": base.single.astype(pd.SparseDtype("float32", 0)),
            "void": pd.Categorical([None] * 200),
            "blob": b"secret",
        }
    )
    made = pd.read_parquet(file_through(real, "made.parquet"))
    assert made.columns.tolist() == ["int8", *real] and made.blob.isna().all() and made.zoned.dt.tz is not None
    assert {x.as_tuple().exponent for x in made.money} == {-2} and set(made.word.dropna()) == {"a", "b"}
