"""Codes, names, their encodings, and the tables that keep their numbers."""

import json
import pickle
from pathlib import Path
from typing import Any

import geopandas
import pytest

import quadrat as q
from support import CRS, LEFT, TOP

from .labelled import burnt, image, striped, stripes, whole

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.errors.QuadratWarning")
NONE = 255


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("classes", "settings", "numbers"),
    [
        (["1", "02", "10", "3.0", " 7 "], {}, [1, 2, 10, 3, 7]),
        (["11", "NA", "100", "None", "#N/A", "-"], {}, [11, NONE, 100, NONE, NONE, NONE]),
        (["water", "NA", "forest", "None"], {}, [3, NONE, 2, 1]),
        (["DE", "NA"], {"classes": {"DE": 4, "NA": 9}}, [4, 9]),
        (["DE", "NA"], {"classes": {"DE": 4}}, [4, NONE]),
        (["02", "other", "3.0"], {"classes": {2: 5, "other": 1, "03": 6}}, [5, 1, 6]),
        (["caf\u00e9", "cafe\u0301"], {}, [1, 1]),
        (["Oak", "oak"], {"classes": {"Oak": 1, "oak": 1}}, [1, 1]),
        ([0, 1], {"background": 9}, [0, 1, 9]),
        ([0, 1], {"outside": "background"}, [0, 1, 0]),
    ],
)
def test_classes_get_their_numbers(classes: list[Any], settings: Any, numbers: list[int]) -> None:
    assert burnt(striped(stripes("a.geojson", classes), **settings), len(numbers)) == numbers


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        (["11", "other"], "mix codes and names.*`classes`"),
        (["DE", "NA"], "`NA` may be a class.*`classes`"),
        (["Bare soil", "bare_soil"], "one class or two.*`classes`"),
        ([0, 1], "class 0 .*`background`.*`outside`"),
    ],
)
def test_ambiguous_classes_are_refused(classes: list[Any], words: str) -> None:
    with pytest.raises(q.errors.DataError, match=words):
        striped(stripes("a.geojson", classes))


def test_an_empty_cell_of_a_table_leaves_its_codes_alone() -> None:
    rows = [f"{LEFT},{TOP - 80 * (n + 1)},{LEFT + 640},{TOP - 80 * n}" for n in range(3)]
    lines = [f"{row},{code}" for row, code in zip(rows, ["1e+02", "NA", "21"], strict=True)]
    Path("a.csv").write_text("\n".join(["xmin,ymin,xmax,ymax,kind", *lines]))
    assert burnt(striped("a.csv", assume_crs=CRS), 3) == [100, NONE, 21]


def test_a_target_reads_text_as_values() -> None:
    values = q.Target(
        stripes("a.geojson", ["1,5", "1.200", "NA", "-3", "2,25"]), class_field="kind"
    )
    batches = q.Loader(q.GridSampler(q.Dataset(image=image(), mass=values), (8, 64)), batch_size=8)
    found = next(iter(batches))["mass"].ravel()
    assert found[[0, 1, 3, 4]].tolist() == [1.5, 1200, -3, 2.25]


@pytest.mark.parametrize(
    ("encoding", "names"), [("cp1251", ["лес", "луг", "сад"]), ("gbk", ["学校", "林地", "耕地"])]
)
def test_names_in_a_legacy_encoding(encoding: str, names: list[str]) -> None:
    geopandas.read_file(stripes("a.geojson", names)).to_file("a.shp", encoding=encoding)
    table = dict(zip(names, [1, 2, 3], strict=True))
    assert striped("a.shp").summary().layers["mask"].classes == table
    Path("a.cpg").unlink()
    for settings in [{}, {"where": f"kind <> '{names[1]}'"}]:
        with pytest.raises(q.errors.DataError, match=r"not UTF-8.*`encoding`"):
            striped("a.shp", **settings)
    assert striped("a.shp", encoding=encoding).summary().layers["mask"].classes == table
    chosen = striped("a.shp", encoding=encoding, where=f"kind <> '{names[1]}'", classes=table)
    assert burnt(chosen, 3) == [1, 0, 3]

    # The language driver id of a DBF file.
    dbf = bytearray(Path("a.dbf").read_bytes())
    dbf[29] = {"cp1251": 201, "gbk": 77}[encoding]
    Path("a.dbf").write_bytes(dbf)
    assert striped("a.shp").summary().layers["mask"].classes == table

    rows = [f"{LEFT + 5},{TOP - 5},{name}" for name in names]
    Path("a.csv").write_text("\n".join(["x,y,kind", *rows]), encoding)
    with pytest.raises(q.errors.ConfigError, match="`encoding`"):
        striped("a.csv", assume_crs=CRS)
    read = striped("a.csv", assume_crs=CRS, encoding=encoding)
    assert read.summary().layers["mask"].classes == table


def saved_split() -> Path:
    data = striped(stripes("first.geojson", ["elm", "oak", "yew"]))
    q.split.grid_cells(data, {"train": 1, "val": 1}, cells_across=2).save("split.geojson")
    return Path("split.geojson")


def test_a_split_keeps_the_numbers_of_its_names() -> None:
    path = saved_split()
    stored = json.loads(path.read_text())["quadrat"]["classes"]
    assert stored == {"mask": {"elm": 1, "oak": 2, "yew": 3}}
    later = striped(stripes("later.geojson", ["yew", "ash", "oak"]))
    assert burnt(later, 3) == [3, 1, 2]
    split = q.Split.load(path, later)
    assert burnt(split["train,val"], 3) == [3, 4, 2]
    assert set(split["train,val"].stats().layers["mask"].classes) == {0, 2, 3, 4}
    assert json.loads(split.to_geojson())["quadrat"]["classes"]["mask"]["ash"] == 4
    assert burnt(pickle.loads(pickle.dumps(split["train,val"])), 3) == [3, 4, 2]
    assert burnt(later, 3) == [3, 1, 2]

    trees = q.Boxes(stripes("few.geojson", ["yew"]), class_field="kind")
    part = q.Split.load(path, q.Dataset(image=image(), trees=trees))["train,val"]
    assert whole(part)["image"]["trees_classes"].tolist() == [3]


def test_unlike_tables_are_refused_where_they_meet() -> None:
    path = saved_split()
    few = stripes("few.geojson", ["oak"])
    q.Split.load(path, striped(few, classes={"oak": 2}))
    with pytest.raises(q.errors.DataError, match="`oak` is 2 in the first and 1 in the second"):
        q.Split.load(path, striped(few, classes={"oak": 1}))
    with pytest.raises(q.errors.DataError, match="`oak` and `Oak`"):
        q.Split.load(path, striped(stripes("case.geojson", ["Oak"])))
    train = striped("first.geojson")
    with pytest.raises(q.errors.DataError, match="1 is `elm` in the first and `ash`"):
        q.audit({"train": train, "test": striped(stripes("other.geojson", ["ash"]))})

    from quadrat.lightning import DataModule

    with pytest.raises(q.errors.DataError, match="`train` and `test` number the classes"):
        DataModule(q.GridSampler(train, 8), test=q.GridSampler(striped(few), 8))
    test = q.Split.load(path, striped(few))["val"]
    DataModule(q.GridSampler(train, 8), test=q.GridSampler(test, 8))


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        ("\t", ["1,200", "35.5"], [1200, 35.5]),
        ("\t", ["1,200", "35,5"], [1.2, 35.5]),
        ("\t", ["1.234", "2.5"], [1.234, 2.5]),
        ("\t", ["1.234", "2"], [1.234, 2]),
        (";", ["1.200", "1.234,5"], [1200, 1234.5]),
        (";", ["1\u00a0200", "0,125"], [1200, 0.125]),
        (",", ['"1,200"', '"1,234,567"'], [1200, 1234567]),
        (",", ["1.200", "950"], [1.2, 950]),
        ("\t", ["1,200", "950"], None),
        ("\t", ["1.200", "950"], None),
        (";", ["1.234", "950"], None),
        (";", ["1,234", "950"], None),
    ],
)
def test_a_column_decides_what_its_marks_mean(
    separator: str, cells: list[str], numbers: list[float] | None
) -> None:
    image()
    rows = [f"image.tif{separator}{cell}" for cell in cells]
    Path("m.csv").write_text("\n".join([f"image{separator}mass", *rows]))

    def read() -> list[float]:
        data = q.Dataset(image=q.Image(), mass=q.Target(), manifest="m.csv")
        batch = next(iter(q.Loader(q.GridSampler(data, "all"), batch_size=2)))
        return list(batch["mass"].ravel())

    if numbers is None:
        with pytest.raises(q.errors.ConfigError, match=r"row 2: .* may be 1.2"):
            read()
    else:
        assert read() == pytest.approx(numbers)
