"""JSON records are a table, however they are laid out."""

import json

import pandas as pd
import pytest

WAYS = {
    "an array": json.dumps,
    "indented": lambda records: json.dumps(records, indent=2),
    "JSON Lines": lambda records: "\r\n".join(map(json.dumps, records)) + "\n\n",
    "one after another": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "in an envelope": lambda records: json.dumps({"links": [{"next": None}], "count": 36, "data": records}),
    "deep in an envelope": lambda records: json.dumps({"ok": 1, "result": {"records": records}}),
    "an array a page": lambda records: json.dumps(records[:20]) + json.dumps(records[20:]),
    "half an emoji": lambda records: json.dumps([record | {"name": "\ud83d"} for record in records]),
    "numbers as text": lambda records: json.dumps([{key: str(r[key]) for key in r} for r in records]),
    "arrays": lambda records: json.dumps([list(record.values())[3:] for record in records]),
    "an array a column": lambda records: json.dumps(pd.DataFrame(records).to_dict("list")),
    "arrays under a header": lambda records: json.dumps([list(records[0]), *(list(r.values()) for r in records)]),
    "a column of lists": lambda records: pd.DataFrame(records).assign(items=[[{"n": 1}]] * 36).to_json(),
    "an array a line": lambda records: "\n".join(json.dumps(list(record.values())[3:]) for record in records),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_people_save_it(way, encoding, shops, same, save):
    assert same(save(WAYS[way](shops.to_dict("records")), encoding))["read_as"]["format"] == "JSON"


@pytest.mark.parametrize("orient", [None, "index", "split", "table"])
@pytest.mark.parametrize("index", ["shop_id", "name"])
def test_every_layout_of_pandas(orient, index, shops, same, save, cells):
    found = same(save(shops.set_index(index).to_json(orient=orient)), "-o", "out")
    assert found["columns"] == ["revenue", "visits", "balance"]
    assert [row[0] for row in cells("out/labelled.csv")[1:]] == shops[index].astype(str).tolist()


@pytest.mark.parametrize("orient", [None, "index", "split", "table", "records"])
def test_fewer_rows_than_columns_stay_rows(orient, shops, answer, save):
    answer(save(shops.to_csv(index=False)), "-k", 3, "-o", "out")
    labels = pd.read_csv("out/labelled.csv").cluster[:2].tolist()
    assert answer("predict", "out/model.json", save(shops[:2].to_json(orient=orient)))["labels"] == labels


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ('{"0": 1.5, "1": 2.5}', [2]),
        ('{"u1": {"name": "Ann", "x": 1, "y": 2}, "u2": {"name": "Bob", "x": 3, "y": 6}}', [2, 4]),
        ('{"columns": ["x", "y"], "rows": [[1, 2], [3, 6]]}', [2, 4]),
        ('[["x", "x"], [1, 2], [3, 6]]', [2, 4]),
    ],
    ids=["a Series", "records by key", "rows beside their names", "a name twice"],
)
def test_objects_that_could_be_misread(text, mean, answer, save):
    assert answer(save(text), "-k", 1)["centers"] == [mean]


def test_fields_go_by_name_and_come_back_as_they_were(answer, save, cells):
    records = [
        {"id": 2**70 + 1, "size": {"w": 1.234, "h": 2}, "tags": ["é", 1], "open": True},
        {"open": False, "size": {"h": 4, "w": "3,5"}, "id": 7},
        {"id": 9, "size": {"w": None, "h": 6}, "note": "late"},
    ]
    found = answer(save(json.dumps(records)), "-k", 1, "-o", "out")
    assert (found["columns"], found["centers"]) == (["size.w", "size.h"], [pytest.approx([2.367, 4])])
    assert cells("out/labelled.csv") == [
        ["id", "size.w", "size.h", "tags", "open", "note", "cluster"],
        [str(2**70 + 1), "1.234", "2", '["é", 1]', "true", "", "0"],
        ["7", "3,5", "4", "", "false", "", "0"],
        ["9", "", "6", "", "", "late", "0"],
    ]
    assert answer("predict", "out/model.json", save('{"id": 1, "size": {"h": 3, "w": 2}}'))["labels"] == [0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"x": 1},\n{"x": 2},\n{"x"', "line 3"),
        ('{"x": 1}\n{"x": 2,,}\n', "line 2"),
        ('// note\n[{"x": 1}]', "not valid JSON"),
        ("[{'x': 1}]", "double quotes"),
        ('{"columns": ["x"], "data": [[1, 2]]}', "differ in length"),
        ("[]", "no rows"),
        ('{"x":' * 100_000, "not valid JSON"),
    ],
    ids=["cut off", "a bad line", "a comment", "Python's repr", "uneven", "empty", "too deep"],
)
def test_other_json_gets_one_line(text, cause, refusal, save):
    assert cause in refusal(save(text))


@pytest.mark.parametrize("names", [["[1] weight", "[2] height"], ["[1]", "[2]"], ["{a}", "{b}"], ["[[a]]", "b"]])
def test_a_header_in_brackets_is_no_json(names, answer, save):
    assert answer(save(",".join(names) + "\n1,2\n3,6\n"), "-k", 1)["columns"] == names
