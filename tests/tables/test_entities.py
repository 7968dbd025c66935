"""People are recognized without an identifier, and ordinary categories are not taken for people."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from test_privacy import assert_hidden, fit_space, make_visits, make_words

from lightning_wgants.datamodules import TableDataModule

GIVEN_NAMES = ["Olga", "Thandiwe", "Pedro", "Aiko", "Hannah", "Bartek"]
SURNAMES = ["Haddad", "Lindqvist", "Moreau", "Oyelaran", "Kowalski", "Fischer"]
JOB_TITLES = [
    " ".join(words) for words in product(["Data", "Sales", "Payroll"], ["Analyst", "Manager", "Lead", "Clerk"])
]


def make_rows(rows_per_value=30, **columns):
    """Repeat each row of `columns`, and add a `complaint` column in which only the first of them has "chorea"."""
    rng = np.random.default_rng(0)
    values = pd.DataFrame(columns)
    table = values.loc[values.index.repeat(rows_per_value)].reset_index(drop=True)
    table["complaint"] = rng.choice(["cough", "fever"], len(table))
    table.loc[:11, "complaint"] = "chorea"
    return table.assign(amount=rng.gamma(2, 30, len(table)).round(2))


def assert_levels_kept(table, names):
    _, samples = fit_space(table)
    for name in names:
        assert set(samples[name]) >= set(table[name].astype(str)), name


@pytest.mark.parametrize("has_patient_id", [False, True])
@pytest.mark.parametrize("change_case", [str, str.upper, str.lower])
@pytest.mark.parametrize("template", ["{0} {1}", "{1}, {0}", "{0[0]}. {1}", "Dr. {1}", "{0} de {1}", "{0}.{1}", "{1}"])
def test_a_few_names_are_hidden_in_any_format(template, change_case, has_patient_id):
    names = [change_case(template.format(*parts)) for parts in zip(GIVEN_NAMES, SURNAMES, strict=True)]
    table = make_rows(c1=names)
    if has_patient_id:
        table["patient_id"] = table.index % 53
    stored_text, samples = fit_space(table)
    assert_hidden(table.c1, stored_text, samples.c1)


@pytest.mark.parametrize(
    "levels",
    [
        ["佐藤 花子", "森 健太", "林 美咲"],
        [f"{number} rue Lepic" for number in range(3, 9)],
        [f"Qx{letter}v Zr{letter}k" for letter in "abcdefghi"],
        make_words(np.random.default_rng(0), 30),
    ],
)
def test_unlisted_names_and_addresses_are_hidden(levels):
    table = make_rows(c1=levels)
    stored_text, samples = fit_space(table)
    assert_hidden(table.c1, stored_text, samples.c1)


@pytest.mark.parametrize("person_count", [7, 18])
@pytest.mark.parametrize("attribute", ["gehalt", "geboren", "sex"])
def test_one_personal_attribute_identifies_a_few_people(attribute, person_count):
    table = make_visits(person_count, 20)[["vorname", attribute, "complaint", "amount"]]
    stored_text, samples = fit_space(table)
    for name in {"vorname", attribute} - {"sex"}:
        assert_hidden(table[name], stored_text, samples[name])
    assert "chorea" not in stored_text


@pytest.mark.parametrize("id_count", [None, 6, 10_000])
@pytest.mark.parametrize("name", ["gehalt", "geboren"])
def test_a_lone_personal_column_is_hidden_beside_any_identifier(name, id_count):
    table = make_visits(18, 20)[[name, "complaint", "amount"]]
    if id_count:
        table["applicant_id"] = table.index % id_count
    stored_text, samples = fit_space(table)
    assert_hidden(table[name], stored_text, samples[name])


def test_a_composite_key_counts_beside_a_new_identifier_in_each_row():
    rng = np.random.default_rng(0)
    jobs = ["astronaut", *rng.choice(["clerk", "nurse", "driver"], 299)]
    table = make_rows(12, age=rng.integers(18, 90, 300), district=rng.integers(100, 200, 300), job=jobs)
    assert "astronaut" not in fit_space(table.assign(applicant_id=table.index))[0]


def test_a_patient_number_in_another_language_counts_people():
    assert "chorea" not in fit_space(make_rows(Patientennummer=range(500, 540)))[0]


def test_adult_keeps_the_point_masses_of_its_capital_columns(real_data):
    path = real_data / "tables" / "adult.csv"
    table = pd.read_csv(path, dtype=str)
    _, samples = fit_space(path)
    for name in ("capital-gain", "capital-loss"):
        counts = table[name].value_counts()
        assert set(samples[name]) >= set(counts.index[counts >= 25])


def test_a_repeated_note_is_hidden_and_survey_answers_are_kept():
    answers = ["I have never used it at all", "I use it at least once a week"]
    notes = ["Moved out after the divorce, do not call"] * 30 + [None] * 970
    table = pd.DataFrame({"details": notes, "answer": answers * 500, "x": np.arange(1000) / 7})
    stored_text, samples = fit_space(table)
    assert "divorce" not in stored_text
    assert set(samples.answer) == set(answers)


def test_the_description_says_when_it_counts_rows():
    table = make_rows(group=["a", "b"])
    assert "at least 5 rows share" in TableDataModule(table).describe()
    assert "at least 5 people share" in TableDataModule(make_visits()).describe()


@pytest.mark.parametrize(
    ("name", "template", "default"),
    [("customer_id", "1{:03d}", "0"), ("customer_name", "Kim {}", "Walk-in"), ("customer_id", "C{}", "Laufkunde")],
)
def test_a_default_value_counts_as_many_people(name, template, default):
    customers = [template.format(index % 100) for index in range(300)] + [default] * 700
    table = pd.DataFrame({name: customers, "channel": ["web"] * 300 + ["store"] * 700, "x": np.arange(1000) / 7})
    assert_levels_kept(table, ["channel"])


@pytest.mark.parametrize("patient_id", [0, 1000])
def test_a_patient_with_most_of_the_rows_is_one_person(patient_id):
    visits = make_visits(40)[["patient_id", "geboren", "complaint"]].replace({"patient_id": {1000: patient_id}})
    table = pd.concat([visits, *[visits[:8]] * 60], ignore_index=True)
    stored_text, samples = fit_space(table.assign(x=table.index / 7))
    assert_hidden(table.geboren, stored_text, samples.geboren)
    assert "chorea" not in stored_text


@pytest.mark.parametrize(
    "columns",
    [
        {"job": JOB_TITLES, "pay": np.random.default_rng(0).integers(30_000, 200_000, 12)},
        {"c1": ["2 Wheel Drive", "4 Wheel Drive"]},
        {"c1": ["Ward A", "Ward B", "Season 1", "E. coli", "S. aureus"]},
        {"state": ["Ohio", "Texas", "Utah", "Iowa", "Maine"], "area": [116098, 695662, 219882, 145746, 91633]},
        {"day": pd.date_range("2021-01-01", periods=40).astype(str), "tmax": np.arange(40) * 17 % 41},
        {"day": [f"2021-{month:02d}-{day:02d}" for month in range(1, 10) for day in (month, 11, 2 * month + 10)]},
    ],
)
def test_ordinary_columns_are_not_taken_for_people(columns):
    assert_levels_kept(make_rows(**columns), [*columns, "complaint"])


def test_lookup_attributes_and_parent_categories_survive_beside_an_identifier():
    rng = np.random.default_rng(0)
    table = make_rows(
        100,
        item=make_words(rng, 30),
        price=rng.choice(np.arange(201, 9900, 10), 30) / 100,
    )
    manager_indices = rng.integers(6, size=len(table))
    table["manager"] = np.array(SURNAMES)[manager_indices]
    table["department"] = np.array(["Legal", "IT"])[manager_indices % 2]
    assert_levels_kept(table.assign(employee_id=table.index), ["item", "price", "department"])


@pytest.mark.parametrize("name", ["client_id", "account_id"])
def test_three_tenants_are_not_all_the_people(name):
    assert_levels_kept(make_rows(200, **{name: [100, 101, 102]}), ["complaint"])
