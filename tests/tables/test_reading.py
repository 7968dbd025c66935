from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lightning_wgants.readers.files import read_file
from lightning_wgants.readers.tables.options import TableOptions

VALUES = [[1.5, -2.25], [1234.5, 4.0], [0.125, 6.5], [7.0, 8.75], [9.5, 1.0]]
FRAME = pd.DataFrame(VALUES, columns=["x", "y"])
CLEAN = FRAME.to_csv(index=False)
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",")


def read(text, **options):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_file("t.csv", table=TableOptions(**options))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (CLEAN, True),
        (FRAME.to_csv(index=False, header=False), False),
        (FRAME.to_csv(), True),
        (FRAME.to_csv(header=False), False),
        (FRAME.to_csv(index_label=False), True),
        (FRAME.to_csv(index=False, sep="\t"), True),
        (FRAME.to_csv(index=False, quoting=1), True),
        (FRAME.to_csv(index=False, decimal=","), True),
        (pd.DataFrame(VALUES).to_csv(), False),
        (pd.DataFrame(VALUES).to_csv(index=False), False),
        (GERMAN, True),
        (GERMAN.replace("1234", "1.234"), True),
        ("sep=;\n" + GERMAN, True),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), True),
        ("Survey of 2026, second wave\n\n" + CLEAN, True),
        ("Survey,\n,\n" + CLEAN, True),
        ("Survey\n" + FRAME.to_csv(index=False, header=False), False),
        (CLEAN.replace("\n", "\n\n,\n"), True),
        (CLEAN.replace("\n", ",\n"), True),
        (CLEAN.replace(",", " , "), True),
        ("# " + CLEAN, True),
        (CLEAN.replace("x,y", "x,y\n(m),(kg)"), True),
        (FRAME.to_csv() + "Total,1252.625,18\n", True),
        (FRAME.to_csv() + "Somme,1252.625,18\n", True),
        (FRAME.to_csv() + ",1252.63,18\nMean,250.5,3.6\n", True),
        (CLEAN.replace("x,y", "x,y\n-,-"), True),
        (f"```csv\n{CLEAN}```\n", True),
        (CLEAN + "1252.625,18\n", True),
        (CLEAN + "\nSource: the survey of 2026\n", True),
        (CLEAN.replace("7.0,", "x,y\n7.0,"), True),
        (CLEAN.replace("\n", "\r"), True),
        (CLEAN.replace(",", "|"), True),
        (CLEAN.replace(",", " "), True),
        (FRAME.to_string(index=False), True),
        (FRAME.to_string(), True),
        (GERMAN.replace(";", "   "), True),
        (FRAME.to_csv(index=False, header=False, sep=";", decimal=","), False),
        ("Température\n" + GERMAN.replace("1234", "1\u202f234"), True),
        (("Température\n" + GERMAN).encode("cp1252"), True),
        (FRAME.to_csv(index=False, sep="\t").encode("utf-16"), True),
        (FRAME.assign(sky=["wet|cold", "dry", "wet|hot", "a|b|c", "dry"]).to_csv(index=False), True),
        (FRAME.assign(sky="wet|cold").to_csv(index=False), True),
        (FRAME.assign(sky="wet|cold").to_csv(index=False, header=False), False),
        (FRAME.assign(paint="red;blue").to_csv(index=False, quoting=2), True),
        (FRAME.assign(paint="red;blue").to_csv(index=False, header=False, quoting=2), False),
        (FRAME.assign(paint="red, blue").to_csv(index=False).replace(",", ", "), True),
        (FRAME.assign(when="2026-01-02 10:00").to_csv(index=False, header=False), False),
    ],
)
def test_a_file_as_people_save_it(text, named):
    table = read(text)
    assert table.data.tolist() == VALUES
    assert table.columns == (["x", "y"] if named else None)


def test_ids_labels_and_text_are_named_and_left_out():
    text = FRAME.assign(user_id=[9, 4, 7, 1, 3], town=list("abcde"), label=[3, 3, 8, 8, 3]).to_csv(index=False)
    table = read(text)
    assert table.data.tolist() == VALUES
    assert table.labels.tolist() == [0, 0, 1, 1, 0]
    assert "user_id (id), town (text), label (label)" in table.notes[0]
    assert read(CLEAN.replace("x,y", "body mass index,NO")).data.tolist() == VALUES
    assert read(text, columns=["y", "x"]).data[:, ::-1].tolist() == VALUES
    assert read(text, columns=["user_id"]).data.ravel().tolist() == [9, 4, 7, 1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.0", ""), "line 3, column y, has a missing value"),
        (CLEAN.replace("-2.25", "NA"), "line 2, column y, has 'NA'"),
        (CLEAN.replace("6.5", "6.5x"), "line 4, column y, has '6.5x'"),
        ("1.5,\n2.5,3\n4,5\n", "line 1, column 2, has a missing value"),
        (CLEAN + "1,2,3\n", "line 7"),
        (CLEAN + "1\n", "line 7, column y"),
        ("x\ty\n1,234\t5\n2,345\t6\n", "`decimal`"),
        ("400,450,550\n1.5,2.5,3\n4,5.5,6\n2,1,3\n", "`header`"),
        ("x;y\n1,5;3.125\n2,5;4.250\n", "`decimal`"),
        ("cost\n€4.50\n$3.20\n", "mixes € and \\$"),
        (CLEAN + "1,2,3,4\n", "line 7"),
        (CLEAN + "1,2,,4\n", "line 7"),
        (CLEAN.replace("6.5", "inf"), "line 4, column y, has 'inf'"),
        (CLEAN.encode("utf-16-le"), "`encoding`"),
        ("x\n1,5\n2,5\n", "one column with decimal commas"),
        ("x,x\n1,2\n3,5\n", "two columns are named"),
        ("x,y,z\nm,kg,s\n1.5,2,7\n", "both look like the header"),
        ("town,2019,2020\n" + "a,1900,2005\nb,2040,1982\nc,2002,1975\n", "`header`"),
        ("x,y\n", "no data"),
        ("", "no data"),
        ("x,y\na,b\nc,d\n", "no column of numbers"),
    ],
)
def test_doubtful_tables_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_settle_what_is_ambiguous():
    assert read("x\ty\n1,234\t5\n", decimal=",").data.tolist() == [[1.234, 5]]
    assert read("x\ty\n1,234\t5\n", decimal=".").data.tolist() == [[1234, 5]]
    years = "2019,2020,2021\n1.5,2.5,3\n"
    assert [len(read(years, header=header).data) for header in (True, False)] == [1, 2]


def test_numbers_keep_every_digit():
    values = np.random.default_rng(0).normal(size=(50, 3))
    np.savetxt("t.csv", values, delimiter=",")
    np.testing.assert_array_equal(read_file("t.csv").data, values)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("dotted", ["4.2.1", "01.02.2024", "192.168.100.200", "10.0.0.1"])
def test_one_column_never_changes_another(dotted, delimiter):
    text = f"build,mass\n{dotted},3.125\n{dotted},4.250\n".replace(",", delimiter)
    assert read(text).data.tolist() == [[3.125], [4.25]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["€4.50", "€12", "-€0.25"], [4.5, 12, -0.25]),
        (["$1,200", "$950", "($30)"], [1200, 950, -30]),
        (["12%", "7.5%", "100%"], [12, 7.5, 100]),
        (["4,50 €", "1.200,00 €", "3 €"], [4.5, 1200, 3]),
        (["1'200.5", "−3", "1e3"], [1200.5, -3, 1000]),
        (["₹1,20,000", "₹500", "₹1,000"], [120000, 500, 1000]),
        (["TRUE", "false", "True"], [1, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    table = read(pd.DataFrame({"cost": cells, "n": [7, 2, 4]}).to_csv(index=False))
    assert table.data[:, 0].tolist() == values


def test_thousands_follow_the_files_own_decimal_mark():
    assert read("x;n\n1,5;1.234\n2,5;987\n").data[:, 1].tolist() == [1234, 987]
    assert read('x,n\n1.5,"1,234"\n2.5,"2,987"\n').data[:, 1].tolist() == [1234, 2987]
    assert read("mass\n1 234\n12 345\n").data.tolist() == [[1234], [12345]]
    assert read("mass n\n1 234\n12 345\n").data.tolist() == [[1, 234], [12, 345]]


@pytest.mark.parametrize("options", [{}, {"fmt": "%d"}, {"fmt": "%8.1f"}, {"header": "a b c"}])
def test_what_savetxt_writes(options):
    values = np.random.default_rng(0).integers(100, 999, (6, 3))
    np.savetxt("t.txt", values, **options)
    table = read_file("t.txt")
    assert table.data.tolist() == values.tolist()
    assert table.columns == (list("abc") if "header" in options else None)


@pytest.mark.parametrize("header", ["country,2021,2020", "country,1990,2015", "country,people,2020"])
def test_years_name_columns(header):
    table = read(f"{header}\nChad,17,16\nPeru,33,32\nFiji,1,1\n")
    assert table.columns == header.split(",")[1:]
    assert table.data.tolist() == [[17, 16], [33, 32], [1, 1]]


def test_only_the_user_drops_a_measurement():
    frame = pd.DataFrame(
        {"age": range(6), "NO": range(1, 7), "UV index": [3, 1, 4, 7, 5, 9], "acid": [2, 7, 1, 8, 3, 9]}
    )
    ids = {name: [11, 45, 32, 78, 12, 90] for name in ("userid", "PatientID", "order_id", "No.")}
    assert read(frame.assign(**ids).to_csv(index=False)).columns == list(frame)


def test_a_last_row_that_is_a_sum_by_chance_stays():
    assert len(read("x\n1\n2\n3\n").data) == 3
    assert len(read("x,y\n0,4\n1,7\n1,2\n2,5\n").data) == 4
    assert len(read("kind,x\nTotal,4\nPart,7\nPart,2\nTotal,5\n").data) == 4


def test_encodings_and_delimiters_can_be_named():
    text = "вес,рост\n1.5,2\n3,4\n"
    assert read(text.encode("cp1251"), encoding="cp1251").columns == ["вес", "рост"]
    assert "`encoding`" in read(text.encode("cp1251")).notes[0]
    assert read("x\n1,5\n2,5\n", delimiter=";").data.tolist() == [[1.5], [2.5]]
    assert read("x:y\n1:5\n2:7\n", delimiter=":").data.tolist() == [[1, 5], [2, 7]]
    with pytest.raises(ValueError, match="not utf-8 text"):
        read(text.encode("cp1251"), encoding="utf-8")


def test_parquet_gives_features_too():
    FRAME.assign(town=list("abcde"), day=pd.Timestamp(2026, 1, 1)).to_parquet("t.parquet")
    assert read_file("t.parquet").data.tolist() == VALUES


ROWS = "".join(f"{'ab'[k % 2]},{k}.25,{k * 7 % 11}\n" for k in range(20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,mass,n,ok\na,51.5,,\n" + ROWS.replace("\n", ",1\n"), "line 2, column n, has a missing value"),
        ("site,mass,n\nb,<0.5,<1\n" + ROWS, "line 2, column mass, has '<0.5'"),
        ("site,mass,n\nb,trace,few\n" + ROWS, "line 2, column mass, has 'trace'"),
        ("name,age\nAnn,unknown\nBo,4\nCy,7\n", "line 2, column age, has 'unknown'"),
        ("name,age\nAnn,old\nBo,4\nCy,7\n", "both look like the header"),
        ("site,10,50\n" + ROWS.replace("\n", ".5\n"), "`header`"),
        ("site,mass,n\n" + ROWS + "Total,195,98\na,1,2\n", "line 22 holds totals"),
    ],
)
def test_no_row_is_lost_or_taken_for_the_header(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Year,2021,\n,,\nsite,mass,n\n", ""),
        ("site,mass,n\n----,----,-\n", "(20 rows)\n"),
        ("site,mass,n\nTotal,195,98\n", ""),
        ("site,mass,n\n", "Total (all),1,2\nMin,0.25,0\nMax,19.25,10\nSource: a survey, 2021\n"),
        ("site,mass,n\n", "Median,9.75,5\n"),
    ],
)
def test_what_surrounds_a_table(above, below):
    table = read(above + ROWS + below)
    assert table.columns == ["mass", "n"] and table.data[:, 0].tolist() == [k + 0.25 for k in range(20)]


def test_accounts_units_and_hashes():
    table = read("# of kids,cost,pressure\n1,$(51.13),80 mmHg\n2, $-   ,91.5 mmHg\n0, $  7.00 ,77 mmHg\n")
    assert table.columns[0] == "# of kids" and table.data.tolist() == [[1, -51.13, 80], [2, 0, 91.5], [0, 7, 77]]
