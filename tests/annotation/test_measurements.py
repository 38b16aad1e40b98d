import csv

import numpy as np
import pytest
from skimage.measure import regionprops_table

from napari_transduction._annotation.label_pixels import LabelPixels
from napari_transduction._annotation.measure import measure_labels
from napari_transduction._files.table_csv import write_csv


@pytest.mark.parametrize("shape", [(30, 40), (6, 12, 14)])
def test_measurements_are_those_of_regionprops(shape):
    rng = np.random.default_rng(0)
    labels = rng.choice([0, 0, 3, 7, 7, 7, 900], shape)
    image = rng.integers(-1000, 30_000, shape).astype(np.int16)
    spacing = (2.5, 0.5, 0.8)[-len(shape) :]
    intensities = [f"intensity_{name}" for name in ("mean", "std", "min", "max")]
    expected = regionprops_table(labels, image, ["label", "area", "centroid", *intensities], spacing=spacing)
    table = measure_labels(labels, {"ct": image}, spacing=spacing)
    del table["pixels"]
    np.testing.assert_allclose(list(table.values()), list(expected.values()))
    assert labels[tuple(LabelPixels(labels).middles().T)].tolist() == [3, 7, 900]


def test_no_labels_give_columns_with_no_rows():
    labels = np.zeros((4, 5), np.uint8)
    table = measure_labels(labels, {"dapi": labels, "gfp": labels}, spacing=(1, 1))
    assert {len(column) for column in table.values()} == {0}
    assert "intensity_max_gfp" in table
    assert LabelPixels(labels).middles().shape == (0, 2)


def test_a_name_stays_text_and_a_number_a_number(tmp_path):
    names = ["=1+1", "\t@SUM(A1)", "-2", "007", 'größer, "links"\noben']
    write_csv(tmp_path / "Table.csv", {"=name": names, "size": np.arange(-2.0, 3)})
    with (tmp_path / "Table.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=name", "size"]
    assert rows == [["'=1+1", -2], ["'\t@SUM(A1)", -1], ["'-2", 0], ["007", 1], [names[-1], 2]]
    with pytest.raises(FileExistsError):
        write_csv(tmp_path / "Table.csv", {})
