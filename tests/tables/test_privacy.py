"""A real value is stored or written only if five people have it, or if the user declared its column a category."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import only, read
from PIL import Image

from lightning_wgants import tasks
from lightning_wgants.datamodules import TableDataModule
from lightning_wgants.errors import InputError
from lightning_wgants.spaces import space_state
from lightning_wgants.spaces.writing import text_frame

QUICK_FIT = ("--config=table/wgan_ts", "--trainer.max_steps=2", "--model.width=8", "--scores.count=50")


def make_words(rng, count):
    return ["".join(rng.choice(list("bcdfghklmnprstvz"), 9)) for _ in range(count)]


def make_visits(person_count=150, visits_per_person=8, seed=0):
    """Return a table whose personal columns have uninformative names and formats."""
    rng = np.random.default_rng(seed)
    birth_dates = pd.Timestamp(1940, 1, 1) + pd.to_timedelta(rng.choice(22_000, person_count, replace=False), "D")
    people = pd.DataFrame(
        {
            "patient_id": 1000 + np.arange(person_count),
            "vorname": make_words(rng, person_count),
            "wohnung": make_words(rng, person_count),
            "geboren": birth_dates.strftime("%Y-%m-%d"),
            "gehalt": rng.uniform(20_000, 90_000, person_count).round(2),
            "sex": rng.permutation(np.resize(["Female", "Male"], person_count)),
        }
    )
    visits = people.loc[people.index.repeat(visits_per_person)].reset_index(drop=True)
    visits["complaint"] = rng.choice(["cough", "fever", "rash"], len(visits))
    visits.loc[: visits_per_person - 2, "complaint"] = "chorea"
    visits["amount"] = rng.gamma(2, 30, len(visits)).round(2)
    return visits


def fit_space(table, **options):
    """Return what a checkpoint would store, and a perfect generator's rows as text."""
    data = TableDataModule(table, **options)
    space = data.space
    values = space.decode(space.floats(data.train_set[np.arange(len(data.train_set))])).numpy()
    stored_text = space_state(space).numpy().tobytes().decode() + json.dumps(data.split_record)
    return stored_text, text_frame(space.fields, values)


def assert_hidden(real_values, stored_text, samples):
    real_values = real_values.dropna().drop_duplicates()
    if real_values.dtype.kind == "f":
        assert not [value for value in real_values if repr(value) in stored_text]
        assert pd.to_numeric(samples).isin(real_values).mean() < 0.01
    elif real_values.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
        seconds = pd.to_datetime(real_values).astype("datetime64[s]").astype("int64")
        assert not [value for value in seconds if f" {value}.0" in stored_text or f"[{value}.0" in stored_text]
        assert samples.isin(real_values).mean() < 0.03
    else:
        assert not [value for value in real_values if json.dumps(value)[1:-1] in stored_text]
        assert not samples.isin(real_values).any()


@pytest.mark.parametrize("person_count", [12, 40, 150])
@pytest.mark.parametrize(
    "columns",
    [
        ["patient_id", "vorname", "wohnung", "geboren", "gehalt"],
        ["vorname", "wohnung", "geboren", "gehalt"],
        ["patient_id", "gehalt"],
    ],
)
def test_values_of_one_person_with_many_rows_are_hidden(person_count, columns):
    table = make_visits(person_count)[[*columns, "sex", "complaint", "amount"]].sample(frac=1, random_state=0)
    stored_text, samples = fit_space(table)
    for name in set(columns) - {"patient_id"}:
        assert_hidden(table[name], stored_text, samples[name])
    assert "chorea" not in stored_text
    assert set(samples.complaint) == {"cough", "fever", "rash"}
    assert set(samples.sex) == {"Female", "Male"}


@pytest.mark.parametrize("name", ["vorname", "geboren", "gehalt"])
def test_a_single_personal_column_identifies_the_person(name):
    table = make_visits()[[name, "sex", "complaint", "amount"]]
    stored_text, samples = fit_space(table)
    assert_hidden(table[name], stored_text, samples[name])
    assert "chorea" not in stored_text


def test_an_identifier_that_is_left_out_still_counts_people():
    stored_text, _ = fit_space(make_visits(), columns=["complaint", "amount"])
    assert "chorea" not in stored_text and "cough" in stored_text


def test_two_columns_together_identify_the_person():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"age": rng.integers(18, 90, 600), "district": rng.integers(100, 200, 600)})
    people = people.drop_duplicates(ignore_index=True)
    people["job"] = ["astronaut", *rng.choice(["clerk", "nurse", "driver"], len(people) - 1)]
    table = people.loc[people.index.repeat(8)].assign(amount=lambda frame: rng.gamma(2, 30, len(frame)))
    stored_text, samples = fit_space(table)
    assert "astronaut" not in stored_text
    assert set(samples.job) == {"clerk", "nurse", "driver"}


def test_copies_of_one_row_are_one_person():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(500, 100, (400, 3)).round(3), columns=["x", "y", "z"])
    table["job"] = ["astronaut", *rng.choice(["clerk", "nurse"], 399)]
    stored_text, _ = fit_space(pd.concat([table, *[table[:1]] * 11]))
    assert "astronaut" not in stored_text and repr(float(table.x[0])) not in stored_text


def test_the_entity_option_replaces_the_inferred_entity():
    table = make_visits(10, 20)[["complaint", "amount"]].assign(cage=np.repeat(np.arange(10), 20))
    assert "chorea" in fit_space(table)[0]
    assert "chorea" not in fit_space(table, entity="cage")[0]
    assert "chorea" not in fit_space(table, entity=["cage"], columns=["complaint"])[0]
    stored_text, samples = fit_space(make_visits(), entity=[])
    assert "chorea" in stored_text and samples.vorname.str.startswith("synthetic-").all()
    with pytest.raises(InputError, match="no column 'cgae'"):
        fit_space(table, entity="cgae")


def test_a_table_of_fewer_than_five_people_is_refused():
    with pytest.raises(InputError, match=r"By patient_id, the table describes 3 people.*`entity`"):
        fit_space(make_visits(3, 50))
    with pytest.raises(InputError, match="needs more rows"):
        fit_space(pd.DataFrame({"x": [1.5, 2.5, 3.5]}))


def test_three_doctors_hide_only_their_own_columns():
    table = make_visits()
    doctor_indices = table.patient_id % 3
    table["doctor"] = np.array(["Okafor", "Lindqvist", "Moreau"])[doctor_indices]
    table["pager"] = np.array(["ext-4411", "ext-4412", "ext-4413"])[doctor_indices]
    stored_text, samples = fit_space(table)
    for name in ("doctor", "pager"):
        assert_hidden(table[name], stored_text, samples[name])
    assert set(samples.complaint) == {"cough", "fever", "rash"}


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("billing_first_name", "word{}"),
        ("last", "word{}"),
        ("street", "word{}"),
        ("c1", "555.867.53{}9"),
        ("c2", "DE8937040044053201300{}"),
        ("c3", "{}2 Quarry Hill Rd"),
        ("c4", "+49 30 90182{}"),
    ],
)
def test_a_name_or_format_protects_a_column_of_few_levels(name, template):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: [template.format(index) for index in rng.integers(1, 7, 300)], "x": rng.random(300)})
    stored_text, samples = fit_space(table)
    assert_hidden(table[name], stored_text, samples[name])


def test_a_personal_value_among_ordinary_levels_is_removed():
    table = pd.DataFrame({"referrer": ["web", "shop"] * 90 + ["kim@example.org"] * 20, "x": np.arange(200) / 7})
    stored_text, samples = fit_space(table)
    assert "kim@" not in stored_text and set(samples.referrer) == {"web", "shop"}


def test_ordinary_categories_keep_their_levels():
    rng = np.random.default_rng(0)
    state_indices = rng.integers(50, size=4000)
    product_indices = rng.integers(12, size=4000)
    ages = rng.integers(18, 90, 4000)
    table = pd.DataFrame(
        {
            "store_id": rng.integers(3, size=4000),
            "state": np.array(make_words(rng, 50))[state_indices],
            "state_code": np.array([f"S{index}" for index in range(50)])[state_indices],
            "region": np.array(["north", "south", "east", "west"])[state_indices % 4],
            "product_name": np.array(make_words(rng, 12))[product_indices],
            "price": (rng.permutation(12) * 3.5 + 0.99)[product_indices],
            "age": ages,
            "age_band": [f"{age // 10}0s" for age in ages],
            "contact": rng.choice(["cellular", "telephone"], 4000),
            "email": rng.choice(["yes", "no"], 4000),
            "month": rng.choice(pd.date_range("2020-01-01", periods=36, freq="MS").strftime("%Y-%m-%d"), 4000),
        }
    )
    _, samples = fit_space(table)
    for name in table.columns.drop(["store_id", "price"]):
        assert set(samples[name]) == set(table[name].astype(str)), name
    assert set(samples.price.astype(float)) == set(table.price.round(2))


def test_adult_keeps_every_level_that_five_people_have(real_data):
    path = real_data / "tables" / "adult.csv"
    table = pd.read_csv(path, dtype=str)
    _, samples = fit_space(path)
    for name in ("workclass", "education", "education-num", "occupation", "native-country", "income"):
        counts = table[name].value_counts()
        assert set(samples[name]) == set(counts.index[counts >= 5])


def test_rare_levels_are_pooled_and_keep_their_total_frequency():
    towns = ["Oslo"] * 500 + ["Lima"] * 400 + [f"Hamlet{index // 4}" for index in range(100)]
    stored_text, samples = fit_space(pd.DataFrame({"town": towns, "x": np.arange(1000) / 7}))
    assert "Hamlet" not in stored_text
    expected = {"Oslo": 0.5, "Lima": 0.4, "(other)": 0.1}
    assert samples.town.value_counts(normalize=True).to_dict() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize("level_count", [100, 300])
def test_pseudonyms_keep_frequencies_and_dependencies(level_count, dtype):
    rng = np.random.default_rng(0)
    city_indices = (level_count * rng.random(6000) ** 2).astype(int)
    table = pd.DataFrame(
        {
            "city": pd.Series(np.array(make_words(rng, level_count))[city_indices], dtype=dtype),
            "region": [f"region{index % 4}" for index in city_indices],
            "x": rng.random(6000),
        }
    )
    stored_text, samples = fit_space(table)
    assert_hidden(table.city.astype(str), stored_text, samples.city)
    training_rows = table.iloc[TableDataModule(table).train_set.members].astype({"city": str})
    assert samples.city.value_counts().tolist() == training_rows.city.value_counts().tolist()
    assert samples.groupby("city").region.nunique().max() == 1
    assert set(fit_space(table, types={"city": "category"})[1].city) == set(training_rows.city)
    assert fit_space(table[::-1])[0] == stored_text


@pytest.mark.parametrize("rare_level", ["chorea", 80331])
def test_a_dictionary_encoding_releases_no_rare_or_unused_level(rare_level):
    common_levels = ["flu", "cold", "opted-out"] if isinstance(rare_level, str) else [10115, 20095, 99998]
    diagnoses = pd.Categorical([rare_level, *common_levels[:2] * 100], [rare_level, *common_levels])
    table = pd.DataFrame({"diagnosis": diagnoses, "x": np.arange(201) / 7})
    table.to_parquet("table.parquet")
    for source in (table, "table.parquet"):
        stored_text, samples = fit_space(source)
        assert set(samples.diagnosis) == set(map(str, common_levels[:2]))
        assert f'"{rare_level}"' not in stored_text and f'"{common_levels[2]}"' not in stored_text


@pytest.mark.parametrize("filled_count", [1, 2, 4, 5, 7])
@pytest.mark.parametrize("default", [np.nan, 0.0])
def test_a_sparse_column_stores_no_value_nor_a_multiple_of_one(filled_count, default):
    secrets = np.array([184250.37, 90417.11, 55102.93, 71888.59, 120666.01, 33019.77, 64012.43])[:filled_count]
    table = pd.DataFrame({"x": np.arange(300) / 7, "severance": default, "y": np.arange(300) % 9})
    table.loc[: filled_count - 1, "severance"] = secrets
    stored_text, samples = fit_space(table)
    assert not pd.to_numeric(samples.severance).isin(secrets).any()
    stored_numbers = pd.Series([stored_text]).str.extractall(r"(\d+\.?\d*)")[0].astype(float).to_numpy()
    for factor in (1, 100, 1 / len(table)):  # itself, as a step in cents, and as a mean
        assert not np.isclose(stored_numbers[:, None], secrets * factor, rtol=1e-7).any()


@pytest.mark.parametrize("seed", range(20))
def test_every_bin_holds_five_people(seed):
    rng = np.random.default_rng(seed)
    person_count = rng.integers(10, 200)
    person_indices = np.repeat(np.arange(person_count), rng.geometric(0.15, person_count))
    values = rng.lognormal(3, 1, person_count)[person_indices] + rng.choice([0, 0.1, 20]) * rng.random(
        len(person_indices)
    )
    table = pd.DataFrame({"user_id": person_indices, "x": values.round(rng.integers(3)), "y": rng.random(len(values))})
    data = TableDataModule(table)
    training_rows = table.iloc[data.train_set.members]
    bins = data.space.bins[0]
    row_bins = np.repeat(np.arange(len(bins.counts)), bins.counts)
    assert training_rows.sort_values("x").groupby(row_bins).user_id.nunique().min() >= 5
    for low, high in zip(bins.lows, bins.highs, strict=True):
        assert low < high or training_rows[training_rows.x == low].user_id.nunique() >= 5


def test_a_run_publishes_no_personal_value_and_says_what_it_does_publish(wgants):
    table = make_visits()
    table.to_csv("visits.csv", index=False)
    wgants("fit", *QUICK_FIT, "--data.path=visits.csv", "--data.types={complaint: category}")
    before_training = wgants.stderr[: wgants.stderr.index("Training WGANTS")]
    assert "People are counted by patient_id." in before_training
    assert "share will show in: sex." in before_training
    assert "declared categories: complaint." in before_training
    checkpoint_path = only("runs/*/last.ckpt")
    wgants("sample", checkpoint_path, "--count=2000", "--out=samples.csv")
    wgants("evaluate", checkpoint_path, "--count=200", "--out=runs/scores.json")
    samples = pd.read_csv("samples.csv", dtype=str)
    run_text = "".join(path.read_bytes().decode("latin-1") for path in Path("runs").rglob("*") if path.is_file())
    assert read(checkpoint_path.with_name("best.ckpt"))["global_step"] == 2
    for name in ("vorname", "wohnung", "geboren", "gehalt"):
        assert_hidden(table[name], run_text, samples[name])
    assert "`types`" in wgants.fails("sample", checkpoint_path, "--where", f"vorname={table.vorname[0]}")


@pytest.mark.parametrize("flag", ["--data.entity=cage", "--data.entity=[cage, sex]"])
def test_the_entity_can_be_named_on_the_command_line(flag, wgants):
    make_visits(10, 20).rename(columns={"patient_id": "cage"}).to_csv("visits.csv", index=False)
    wgants("fit", *QUICK_FIT, "--data.path=visits.csv", "--data.columns=[complaint, amount]", flag)
    assert "People are counted by cage" in wgants.stderr
    assert b"chorea" not in only("runs/*/last.ckpt").read_bytes()


def test_a_first_row_of_contact_details_is_not_taken_for_a_header():
    rows = [f"555-867-53{index:02d},{'rare' if index == 0 else 'ab'[index % 2]}" for index in range(40)]
    Path("table.csv").write_text("\n".join(rows))
    assert "867" not in fit_space("table.csv")[0]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_sample_draws_a_table_with_categories_and_suppressed_columns(suffix, wgants):
    table = make_visits(20).assign(rare_flag=[True, *[False] * 159], sparse=[1.5, *[None] * 159])
    table.to_csv("visits.csv", index=False)
    checkpoint_path = tasks.fit("table/wgan_ts", options={"data.path": "visits.csv", "trainer.max_steps": 1}).checkpoint
    wgants("sample", checkpoint_path, f"--out=columns.{suffix}")
    assert np.asarray(Image.open(f"columns.{suffix}")).std() > 10
