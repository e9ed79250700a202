"""A table has the rows that pandas reads, so labels can be joined by position; and empty ones change no answer."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckmeans
from ckmeans._table.options import ReadOptions
from ckmeans._table.read import read_table


def test_a_record_of_separators_keeps_its_place_everywhere(customers, save, answer, run):
    lines = customers.to_csv(index=False, lineterminator="\n").splitlines()
    total = f"Total,{customers.age.sum()},,,,,"
    plain = ckmeans.segment(save("\n".join([*lines, total]), name="plain.csv"), 3)
    path = save("\n".join([*lines[:6], ",,,,,,", "", *lines[6:], total, *[",,,,,,"] * 400, "", ""]))
    expected = [*plain.labels_[:5], -1, *plain.labels_[5:], *[-1] * 400]
    frame = pd.read_csv(path)
    assert len(frame) == len(expected)
    for table in (path, frame):
        result = ckmeans.segment(table, 3)
        assert result.labels_.tolist() == plain.predict(table).tolist() == expected
        assert result.estimator.inertia_ == pytest.approx(plain.estimator.inertia_)

    left_out = answer(path, "-k", 3, "-o", "fit")["rows_left_out"]
    assert (left_out["empty"]["rows"][:2], left_out["totals"]["rows"]) == ([7, 305], [304])
    assert ckmeans.load("fit/model.json").labels_.tolist() == expected
    assert run("predict", "fit/model.json", path, "-o", "new").code == 0
    for folder in ("fit", "new"):
        assert pd.read_csv(f"{folder}/labelled.csv").cluster.fillna(-1).tolist() == expected


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["1,2,a", '3,4,"b\n\n,,\r\nc"', ",,", "", "  ", '"","",""', " , , "]), max_size=8),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(",;\t"),
)
def test_the_rows_are_those_of_pandas(tmp_path_factory, records, newline, separator):
    path = tmp_path_factory.getbasetemp() / "records.csv"
    path.write_bytes(newline.join(["x,y,z", "5,6,d", *records]).replace(",", separator).encode())
    expected = pd.read_csv(path, sep=separator, dtype=str, na_filter=False)
    assert read_table(path, ReadOptions()).cells[0].to_pylist() == expected.x.tolist()


def test_a_sheet_has_its_empty_rows_down_to_the_last_filled_one(tmp_path):
    frame = pd.DataFrame({"x": [1, None, 2, 9, None], "y": [1, None, 2, 9, None]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    assert ckmeans.segment(tmp_path / "t.xlsx", 2).labels_.tolist() == [0, -1, 0, 1]


def test_empty_records_may_open_a_file_with_no_header(save):
    assert ckmeans.segment(save(",\n1.5,1\n2,2\n9,9\n"), 2).labels_.tolist() == [-1, 0, 0, 1]


def test_a_header_over_empty_records_alone_is_refused(save, refusal):
    assert "empty" in refusal(save("x,y\n,\n,\n"))
