"""A saved model labels new rows as it labelled its own, and says which are far from everything."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ckmeans


@pytest.mark.parametrize(
    "options",
    [[], ["-k", 3], ["-k", 4, "--scale", "log"], ["-k", 2, "--metric", "cosine"], ["-k", 3, "--geo", "balance,lon"]],
)
def test_the_fitted_rows_get_their_own_labels(options, shops, run, save):
    shops = shops.assign(balance=shops.balance / 2, lon=shops.visits / 10)
    run(save(shops.to_csv(index=False)), "-o", "out", *options)
    fitted = pd.read_csv("out/labelled.csv").cluster.tolist()
    reordered = shops.iloc[:, ::-1]
    result = run("predict", "out/model.json", save(reordered.rename(columns=str.upper).to_csv(index=False)))
    table = pd.read_csv(io.StringIO(result.out))
    assert table.cluster.tolist() == fitted and not table.far.any()
    assert ckmeans.load("out/model.json").predict(reordered).tolist() == fitted


def test_far_and_incomplete_rows(examples, run, answer, save, cells):
    run(examples / "points.txt", "-o", "out", "--blanks", "skip")
    new = save("2,2\n100,100\n3,\n3,12\n")
    found = answer("predict", "out/model.json", new)
    assert found["far_rows"] == [2] and found["labels"][2:] == [None, 2]
    assert "Far from every cluster: 1 row: 2." in run("predict", "out/model.json", new, "-o", "new").out
    assert cells("new/labelled.csv")[3:] == [["3", "", "", "", ""], ["3", "12", "2", "0", "false"]]


@pytest.mark.parametrize("estimator", [ckmeans.KMeans(3), ckmeans.AutoKMeans()])
def test_a_model_saved_from_python(estimator, examples, answer, refusal, save):
    X = np.loadtxt(examples / "points.txt")
    estimator.fit(X).save("m.json")
    found = answer("predict", "m.json", save((examples / "points.txt").read_text() + "90 90\n"))
    assert found["labels"][:13] == estimator.labels_.tolist() and found["far_rows"] == [14]
    assert "2 columns" in refusal("predict", "m.json", save("1,5,3\n2,7,1\n"))


def test_a_missing_column_or_a_damaged_model_gets_one_line(shops, run, refusal, save, tmp_path):
    path = save(shops.to_csv(index=False))
    run(path, "-k", 3, "-o", "out")
    lacking = save(shops.drop(columns="visits").to_csv(index=False), name="lacking.csv")
    assert "no column is named 'visits'" in refusal("predict", "out/model.json", lacking)
    cut = save((tmp_path / "out/model.json").read_text()[:300], name="cut.json")
    assert "damaged" in refusal("predict", cut, path)


def test_its_output_clusters_as_its_input_did(shops, run, answer, save):
    path = save(shops.assign(distance=shops.visits / 7).to_csv(index=False))
    first = answer(path, "-o", "out")
    run("predict", "out/model.json", "out/labelled.csv", "-o", "new")
    again = answer("new/labelled.csv")
    assert again["columns_left_out"]["distance_2"] == "an earlier result"
    assert (again["columns"], again["centers"]) == (first["columns"], first["centers"])


def test_it_keeps_the_fitted_rows(shops, run, refusal, save, cells):
    run(save(shops.to_csv(index=False)), "-k", 3, "-o", "out")
    assert "rows of a fit" in refusal("predict", "out/model.json", save(shops[:2].to_csv(index=False)), "-o", "out")
    assert len(cells("out/labelled.csv")) == 37


def test_a_workbook_and_its_csv_agree_on_percentages(answer, save, cells):
    shares, book = [0.05, 0.07, 0.065, 0.9, 1, 0.95], openpyxl.Workbook()
    book.active.append(["share"])
    for share in shares:
        book.active.append([share])
    for row in range(3, 8):  # the first was typed in without a format
        book.active.cell(row, 1).number_format = "0.0%"
    book.save("t.xlsx")
    answer("t.xlsx", "-k", 2, "-o", "out")
    written = cells("out/labelled.csv")[1:]
    assert [row[0] for row in written] == ["5%", "7%", "6.5%", "90%", "100%", "95%"]
    found = answer("predict", "out/model.json", save("share\n" + "".join(f"{share:.1%}\n" for share in shares)))
    assert found["labels"] == [int(row[1]) for row in written] and not found["far_rows"]


def test_a_model_with_noise_or_of_sparse_rows_predicts(answer, tmp_path):
    sparse = pytest.importorskip("scipy.sparse")
    rng = np.random.default_rng(0)
    X = rng.poisson(np.repeat(rng.exponential(0.5, (2, 200)), 60, axis=0)).astype(float)
    for rows, noise in ((X, True), (sparse.csr_array(X), False)):
        model = ckmeans.AutoKMeans(noise=noise).fit(rows)
        model.save(tmp_path / "model.json")
        new = np.vstack([X, X[:1] + 1000])
        np.save(tmp_path / "new.npy", new)
        found = answer("predict", "model.json", "new.npy")
        assert found["labels"][:120] == model.labels_.tolist()
        assert sum(found["sizes"]) == (model.predict(new) >= 0).sum()
