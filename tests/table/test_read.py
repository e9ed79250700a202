"""The same table, however it was saved, gives the same answer; a file that is no table gets one clear line."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

MEASURES = ["revenue", "visits", "balance"]


def spelled(shops, spell, **options):
    return shops.assign(**{name: shops[name].map(spell) for name in MEASURES}).to_csv(index=False, **options)


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def with_lines(shops, at, *extra):
    lines = shops.to_csv(index=False).splitlines()
    return "\n".join([*lines[:at], *extra, *lines[at:]])


WAYS = {
    "semicolons": lambda t: t.to_csv(index=False, sep=";"),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "bars": lambda t: t.to_csv(index=False, sep="|"),
    "spaces and quotes": lambda t: t.to_csv(index=False, sep=" "),
    "aligned": lambda t: t[MEASURES].to_string(index=False),
    "row names": lambda t: t.set_index("name")[MEASURES].to_csv(sep=" ", index_label=False),
    "no header": lambda t: t.to_csv(index=False, header=False),
    "an index": lambda t: t.to_csv(),
    "numbered columns": lambda t: pd.DataFrame(t[MEASURES].to_numpy()).to_csv(),
    "years as names": lambda t: t.rename(columns=dict(zip(MEASURES, [2019, 2020, 2021], strict=True))).to_csv(),
    "all quoted": lambda t: t.to_csv(index=False, quoting=1),
    "space before quotes": lambda t: t.to_csv(index=False, quoting=1).replace('","', '", "'),
    "CRLF": lambda t: t.to_csv(index=False, lineterminator="\r\n"),
    "CR": lambda t: t.to_csv(index=False, lineterminator="\r"),
    "trailing separator": lambda t: t.to_csv(index=False, lineterminator="\n").replace("\n", ",\n"),
    "decimal comma": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "decimal comma in quotes": lambda t: t.to_csv(index=False, decimal=","),
    "decimal comma alone": lambda t: t[MEASURES].to_csv(index=False, header=False, sep=";", decimal=","),
    "decimal comma and spaces": lambda t: t[MEASURES].to_csv(index=False, header=False, sep=" ", decimal=","),
    "thousands commas": lambda t: spelled(t, "{:,}".format),
    "thousands points": lambda t: spelled(t, european, sep=";"),
    "thousands spaces": lambda t: spelled(t, lambda v: european(v).replace(".", "\xa0"), sep="\t"),
    "Swiss": lambda t: spelled(t, lambda v: f"{v:,}".replace(",", "'"), sep=";"),
    "accounts": lambda t: spelled(t, lambda v: f"(${-v:,})" if v < 0 else f"${v:,}"),
    "euros": lambda t: spelled(t, lambda v: european(v) + " €", sep=";"),
    "units": lambda t: spelled(t, lambda v: f"{v} kg".replace("-", "\N{MINUS SIGN}")),
    "title": lambda t: with_lines(t, 0, "Shops, by region, 2024", ""),
    "long preamble": lambda t: with_lines(t, 0, *["# Measured at 3, 4 and 5 sites"] * 100),
    "a year among the names": lambda t: t.rename(columns={"shop_id": "id", "visits": "2020"}).to_csv(index=False),
    "padded title": lambda t: with_lines(t, 0, "Shops,,,,,", "Year,,,2024,,", ",,,,,"),
    "two header rows": lambda t: with_lines(t, 0, "About,,,Figures,,"),
    "units row": lambda t: with_lines(t, 1, ",,,$,per day,$"),
    "Excel's hint at a rare separator": lambda t: "sep=~\n" + t.to_csv(index=False, sep="~"),
    "backslashes": lambda t: t.assign(name='"A", B').to_csv(index=False, quoting=2, doublequote=False, escapechar="\\"),
    "Excel's hint": lambda t: with_lines(t, 0, "sep=,"),
    "a Markdown fence": lambda t: "\n```csv\n" + t.to_csv(index=False, header=False) + "```\n",
    "empty rows": lambda t: with_lines(t, 5, "", ",,,,,", "  "),
    "total": lambda t: with_lines(t, 99, f"Total,,,{t.revenue.sum()},{t.visits.sum()},{t.balance.sum()}"),
    "nameless total": lambda t: with_lines(t, 99, f",,,{t.revenue.sum()},{t.visits.sum()},{t.balance.sum()}"),
    "footnote": lambda t: with_lines(t, 99, "", "Source: our books"),
    "comments": lambda t: "# made by a program\n" + t[MEASURES].to_csv(index=False, sep=" ") + "# the end, at last\n",
}


@pytest.mark.parametrize("way", WAYS)
def test_text_as_people_save_it(way, shops, same, save):
    same(save(WAYS[way](shops)))


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("utf-8", "Größe 😀"),
        ("utf-8-sig", "Größe"),
        ("utf-16", "商店"),
        ("utf-16-be", "Größe"),
        ("cp1252", "Café Müller €"),
        ("utf-8", "ÉÈÀ €"),
        ("cp1251", "Магазин"),
        ("gbk", "北京商店"),
        ("big5", "臺灣商店"),
        ("cp932", "東京のお店"),
    ],
)
def test_any_encoding_is_read_and_written_back(encoding, word, shops, same, save, cells):
    path = save(shops.assign(name=word).to_csv(index=False, sep=";", lineterminator="\r\n"), encoding)
    same(path, "-o", "out")
    assert [row[:-1] for row in cells("out/labelled.csv", encoding, ";")] == cells(path, encoding, ";")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Wysokość", "Ciężar"]),
        ("cp1250", ["Výška", "Tržby v Kč", "Počet dětí"]),
        ("cp1250", ["Količina", "Broj kuća"]),
        ("cp1250", ["Hőmérséklet", "Sűrűség"]),
        ("cp1252", ["Højde", "Vægt"]),
        ("cp1252", ["Dépenses à Genève", "Coût"]),
        ("cp1252", ["Cost £", "Volume m³"]),
        ("cp1252", ["Preço", "Avaliações"]),
    ],
)
def test_names_in_a_latin_code_page(encoding, names, answer, save):
    rows = [names, ["1.5"] * len(names), ["2.5"] * len(names)]
    assert answer(save("\n".join(map(",".join, rows)), encoding), "-k", 1)["columns"] == names


@pytest.mark.parametrize("above", ["Size,Mass", "Report:,Penguins", "Size,"])
@pytest.mark.parametrize("units", ["", "mm,kg\n", "(mm),(grams)\n", "$,per day\n", "km/h,°C\n"])
def test_two_columns_take_their_names_from_the_header_alone(above, units, answer, save):
    found = answer(save(f"{above}\nlength,weight\n{units}1.5,2\n2.5,6\n"), "-k", 1)
    assert (found["columns"], found["centers"]) == (["length", "weight"], [[2, 4]])


def test_a_wrong_encoding_changes_no_cell(shops, same, save, cells):
    path = save(shops.assign(name="Магазин").to_csv(index=False), "cp1251")
    assert same(path, "--encoding", "cp1252", "-o", "out")["read_as"]["encoding"] == "cp1252"
    assert cells("out/labelled.csv", "cp1251")[1][1] == "Магазин"


@pytest.mark.parametrize("spelling", ["£{}", "{} €", "{}\xa0°C"])
def test_signs_in_a_code_page_with_no_words_to_tell_it_by(spelling, shops, same, save):
    same(save(spelled(shops, spelling.format, sep=";"), "cp1252"))


def test_an_accent_far_down_a_file(answer, save):
    path = save("name,x\n" + "a,1\nb,5\n" * 50_000 + "Müller,9\n", "cp1252")
    assert answer(path, "-k", 2)["rows_used"] == 100_001


def test_binary_formats(shops, same):
    shops.to_parquet("t.parquet")
    shops.to_excel("t.xlsx", index=False)
    np.save("t.npy", np.asfortranarray(shops[MEASURES].to_numpy(">f8")))
    np.save("records.npy", shops[MEASURES].to_records(index=False))
    for name in ("t.parquet", "t.xlsx", "t.npy", "records.npy"):
        same(name, "-o", "out")
        assert pd.read_csv("out/labelled.csv").iloc[:, -2].tolist() == shops.balance.tolist()


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_standard_input(write, shops, same, monkeypatch):
    file = io.BytesIO()
    getattr(shops, write)(file, index=False)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file.getvalue())))
    same("-")


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("1,2\n3,4\n", [2, 3]),
        ("1, 2\n3, 4\n", [2, 3]),
        ("0 1\n0.5 2\n", [0.25, 1.5]),
        ("x\n1,5\nNA\n2,5\n", [2]),
        ("a,b,\n1,2\n3,4\n", [2, 3]),
        ("a;b\n1,234;2\n3,456;4\n", [2.345, 3]),
        ('a,b\n"1,234",2\n"3,456",4\n', [2345, 3]),
        (",0,1\na,1,2\nb,3,4\n", [2, 3]),
        ("7\n", [7]),
        ("a;b\n1.957E+03;2\n1.959E+03;4\n", [1958, 3]),
    ],
)
def test_small_files_that_could_be_misread(text, mean, answer, save):
    assert answer(save(text), "-k", 1)["centers"] == [pytest.approx(mean)]


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("a;b\n1.234;2\n3.456;4\n", "comma"),
        ("a\tb\n1,234\t2\n3,456\t4", "point"),
        ("a;b\n1,234;2\n5,166;4\n635;3\n", "point"),
        ("a\tb\n1.234\t2\n5.166\t4\n635\t3\n", "comma"),
    ],
)
def test_an_ambiguous_number_is_named_and_an_option_settles_it(text, option, refusal, answer, save):
    assert "234' in row 2 of column 'a' is ambiguous" in refusal(save(text))
    assert answer(save(text), "-k", 1, "--decimal", option)["centers"] == [[2345, 3]]


def test_options_override_the_guesses(answer, save):
    found = answer(save("7:8\n1:2\n3:6\n"), "-k", 1, "--separator", ":", "--header", 1)
    assert (found["columns"], found["centers"]) == (["7", "8"], [[2, 4]])
    assert answer(save("0,1\n0.5,2.5\n"), "-k", 1, "--header", 0)["rows"] == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b"a,b\n", "no rows"),
        (b"name,Delta 15 N,Delta 13 C\n", "no rows"),
        (b'{"x": [1, 2, 3], "y": [4]}', "JSON"),
        (bytes(range(256)) * 8, "binary"),
        (b"PK\x03\x04 and no more", "not a readable .xlsx"),
        (b"\x93NUMPY and no more", "damaged"),
        (b"PAR1 and no more PAR1", "Parquet"),
        (b"a,b\nx,y\nz,w\n", "a (text), b (text)"),
        (b'name,x\n"Ann,1\nBob,2\n', "quotation mark in row 2"),
        (b"name,x\nAnn,1\nLee, B,2\nCy,3\nDi,4\n", "row 3 has more cells"),
        (b"name,x\n" + b"Ann,1\n" * 500 + b"Lee, B,2\n", "row 502 has more cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(content, cause, refusal, tmp_path):
    (tmp_path / "bad").write_bytes(content)
    assert cause in refusal("bad", "-o", "out")
    assert list(tmp_path.iterdir()) == [tmp_path / "bad"]


def test_a_missing_file_gets_one_line(refusal):
    assert refusal("nowhere.csv") == "ckmeans: nowhere.csv: No such file or directory"


def test_pickled_arrays_are_never_loaded(refusal):
    np.save("t.npy", np.array([{"a": 1}]))
    assert "Python objects" in refusal("t.npy")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), "not a readable .xlsx, .xls or .ods"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0), "compressed"),
        (b'<table border="1">\n<tr><td>1</td></tr>', "HTML"),
        (b"PAR1" + bytes(50) + b"PAR1", "Parquet file is damaged"),
        (pd.DataFrame({"a": [1, 2]}).to_parquet()[:-20], "cut off"),
    ],
    ids=["xls", "gzip", "html", "damaged", "cut"],
)
def test_other_kinds_of_file_are_named(data, cause, refusal, tmp_path):
    (tmp_path / "t").write_bytes(data)
    assert cause in refusal("t")


def test_durations_keep_their_unit(answer, cells):
    pd.DataFrame({"wait": pd.to_timedelta([1, 2, 9], "h"), "a": [1, 2, 9]}).to_parquet("t.parquet")
    assert answer("t.parquet", "-k", 2, "-o", "out")["centers"][1] == pytest.approx([9 / 24, 9])  # in days
    assert "01:00:00" in cells("out/labelled.csv")[1][0].zfill(8)
