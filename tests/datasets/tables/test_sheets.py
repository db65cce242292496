import gzip
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from ambiguity.datasets.tables import cells, workbooks
from ambiguity.datasets.tables.sheets import UNNAMED, column, is_table, read_sheet, table_stem

CLEAN = "id,dose,age,outcome\n007,1.5,40,NA\n8,-2.25,51,1.0\n9,1234.5,,ill\n"
EXPECTED = {
    "id": ["007", "8", "9"],
    "dose": [1.5, -2.25, 1234.5],
    "age": [40, 51, None],
    "outcome": ["NA", "1.0", "ill"],
}
GERMAN = "id;dose;age;outcome\n007;1,5;40;NA\n8;-2,25;51;1.0\n9;1234,5;;ill\n"
TEXT = ["ID", " outcome", "absent"]


def values(frame):
    return {name: [None if pd.isna(x) else x for x in frame[name]] for name in frame}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return values(read_sheet(tmp_path / name, **options))

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "points between thousands": GERMAN.replace("1234", "1.234"),
    "spaces between thousands": GERMAN.replace("1234", "1\u00a0234"),
    "commas between thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Trial of May, final\n\n" + CLEAN,
    "padded title": "Trial,,,\n,,,\n" + CLEAN,
    "title above decimal commas": "Trial, final, really\n" + GERMAN,
    "comments": "# Exported: today\n# a, b, c, d, e, f\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n   \n,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "n/a": CLEAN.replace(",,", ",N/A,"),
    "excel's unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "excel's western text": ("Études\n" + CLEAN).encode("cp1252"),
    "export details": "Patient:,none\nDate:,May\n" + CLEAN,
    "details over most of the width": "Exported,by,Jo\n" + CLEAN,
    "spaces around quotes": CLEAN.replace(",ill", ' , "ill" '),
    "separators after the data only": CLEAN.replace("\n", ",\n").replace("outcome,", "outcome"),
    "joined files": CLEAN.replace("\n9", "\n\ufeffID,Dose,age,outcome\n9"),
    "percent": CLEAN.replace("40", "40%").replace("51", "51 %"),
    "dollars": CLEAN.replace("1.5", "$1.5").replace("-", "-$").replace("1234.5", '"$1,234.5"'),
    "debts": CLEAN.replace("1.5", "$1.5").replace("-2.25", "($2.25)").replace("1234", "$1234"),
    "euros": GERMAN.replace(",5;", ",5 €;").replace(",25", ",25\u00a0€"),
    "german spreadsheet error": CLEAN.replace(",,", ",#WERT!,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_a_table_was_saved_changes_nothing(read, form):
    assert read(SAVED_AS[form], text=TEXT) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\n"1,234",x\n"5,678",y\n', "'1,234', which may mean 1234 or 1.234"),
        ("a;b\n1.234;0,5\n", "'1.234', which may mean 1234 or 1,234"),
        ("a,b\n4.758,1\n950,2\n", "'4.758', which may mean 4758 or 4.758"),
        ("a;b\n4.758;1\n", "'4.758', which may mean 4758 or 4.758"),
        ("a,b,c\nx,y,z\nb,a,c\n", "data row 2 is a second header"),
        ('a,b\n1,"x\n2,y\n3,"z"\n4,w\n', "line 2 .*quot"),
        ("a;b\n1,5;x\n2.5;y\n", "both decimal commas"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "fewer cells than the 3 .*'4', '5'"),
        ("a,b,c\n1,2,3\n4,5,6\n6,7,8,9\n", "more cells than the 3 .*'9'"),
        ("a,b,c\n1,2,3\n4,5,6\n6,7,8,,9\n", "more cells than the 3 .*'8', '', '9'"),
        ("a,b\n" + "1,2\n" * 5000 + "1,2,3\n", "more cells"),
        ("a,b\n1,2,3\n4,5,6\n", "fewer cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', "quot"),
        ("a,b\n" + "1,w\n" * 500 + '1,"x\n2,y\n3,z\n', "quot"),
        ("a,b,a\n1,2,3\n", "more than one column is called 'a'"),
        ("a,,c\n1,2,3\n", "after 'a' has values, such as '2', but no name"),
        ("a,b\n1,x\n2,y\nabout 3,z\n", "'a' holds numbers, but also 'about 3'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "last row starts with 'Total'"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        (b"a,b\n\x81,1\n", "not UTF-8, UTF-16 or Windows-1252"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_is_refused_with_the_file_and_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=rf"^t\.csv: .*{cause}"):
        read(content)


def test_another_column_can_show_that_a_comma_is_decimal(read):
    assert read("a;b\n1,234;0,5\n") == {"a": [1.234], "b": [0.5]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n4.758,1\n2,1\n", [4.758, 2]),
        ("a,b\n4.758,0.5\n950,1\n", [4.758, 950]),
        ("a;b\n4.758;0.5\n", [4.758]),
        ('a,b\n"$4,758",1\n$950,1\n', [4758, 950]),
    ],
)
def test_three_digits_behind_a_mark_are_read_where_the_file_shows_what_they_are(
    read, content, expected
):
    assert read(content)["a"] == expected


@pytest.mark.parametrize(
    "content",
    ["x\ty\n5\t1\ta b\n9\t2\tc\n7\t3\td\n", '"x" "y"\n"5" 1 "a b"\n"9" 2 "c"\n"7" 3 "d"\n'],
)
def test_a_header_that_r_wrote_has_no_name_for_the_row_names(read, content):
    assert read(content) == {UNNAMED: [5, 9, 7], "x": [1, 2, 3], "y": ["a b", "c", "d"]}


def test_a_packed_table_is_a_table(read):
    assert read(gzip.compress(CLEAN.encode()), "t.CSV.gz", text=TEXT) == EXPECTED
    assert (is_table(Path("t.1.csv.gz")), table_stem(Path("t.1.csv.gz"))) == (True, "t.1")
    assert not is_table(Path("t.tar.gz"))


def test_rows_keep_their_place_across_batches(read, monkeypatch):
    monkeypatch.setattr(cells, "BATCH_CELLS", 1)
    content = "a,b\n" + "".join(f"{row},x{row}\n,\n" for row in range(450))
    assert read(content) == {"a": list(range(450)), "b": [f"x{row}" for row in range(450)]}


def test_a_column_with_many_words_among_its_numbers_is_text(tmp_path):
    (tmp_path / "t.csv").write_text("rooms,sex\n" + "1,f\n2,NA\n3+,m\n" * 5)
    frame = read_sheet(tmp_path / "t.csv")
    assert values(frame[:3]) == {"rooms": ["1", "2", "3+"], "sex": ["f", "NA", "m"]}


@pytest.mark.parametrize(
    ("content", "header", "expected"),
    [
        ("stage\nSleep stage W\n\nN1, maybe\nN2\n", True, ["Sleep stage W", "N1, maybe", "N2"]),
        ("dose\n1,5\n2,25\n3,5\n", True, [1.5, 2.25, 3.5]),
        ("# stages, a line each\n0\n4\n", False, [0, 4]),
        ("W\n", False, ["W"]),
    ],
)
def test_one_column_is_a_table(read, content, header, expected):
    assert list(read(content, "t.txt", header=header).values()) == [expected]


def test_a_title_above_one_column_is_passed_over_where_the_column_is_named(read):
    assert read("New cases, May\n\nDose\n1.5\n2\n", only=["dose", "id"]) == {"Dose": [1.5, 2]}
    assert read("Cases\nkind\nkind\nunkind\n", text=["kind"]) == {"kind": ["kind", "unkind"]}


def test_without_a_header_columns_are_numbered_and_no_row_is_lost(read):
    assert read("0,\n30,01\n", header=False, text=["1"]) == {"0": [0, 30], "1": [None, "01"]}


def test_quotes_protect_separators_and_other_marks_mean_nothing(read):
    content = 'a,b\n"x, ""y""\nz",\'p\n#1,q\'\n5" disk,r;s\n'
    assert read(content) == {"a": ['x, "y"\nz', "#1", '5" disk'], "b": ["'p", "q'", "r;s"]}


def test_numbers_with_a_unit_are_text_unless_they_are_features(read):
    assert read("span,share\n1 min,4%\n2 min,$10\n") == {
        "span": ["1 min", "2 min"],
        "share": ["4%", "$10"],
    }


def test_a_row_may_be_very_long(read):
    long = "x" * 200_000
    assert read(f"a,b\n{long},{long}\n") == {"a": [long], "b": [long]}


def test_row_names_without_a_heading_are_a_column(read):
    assert read(",label\n0,x\n1,y\n") == {UNNAMED: [0, 1], "label": ["x", "y"]}


@pytest.mark.parametrize("name", ["t*.csv", "t[1].csv", "t?.csv", "t'); --.csv", "a=1 é.CSV"])
def test_a_file_name_is_neither_a_pattern_nor_sql(read, name):
    read("a\n1\n", "t1.csv")
    assert read("a\n2\n", name) == {"a": [2]}


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_random_tables_come_back_as_pandas_wrote_them(read, options):
    rng = np.random.default_rng(0)
    for rows in (1, 7, 300):
        frame = pd.DataFrame(rng.normal(size=(rows, 3)) * [1, 1e-9, 1e20], columns=list("abc"))
        frame = frame.mask(rng.random(frame.shape) < 0.2)
        frame["whole"] = rng.integers(-(2**62), 2**62, rows)
        frame["word"] = rng.choice(["a,b", "c;d", 'e"f', "g\nh", "ü"], rows)
        assert read(frame.to_csv(index=False, **options)) == values(frame)


def test_excel_is_read_past_titles_margins_and_notes(tmp_path):
    rows = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]
    table = [["Trial"], [], *([None, *row] for row in rows)]
    codebook = [["column", "meaning"], ["outcome", "at one year"]]
    path = workbook(tmp_path / "t.xlsx", notes=[["Read me"]], data=table, codebook=codebook)
    assert values(read_sheet(path, text=TEXT)) == EXPECTED
    with pytest.raises(ValueError, match="any of the sheets data, codebook"):
        read_sheet(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"</fills>", b"<fill/></fills>"), (b"<sheetView ", b'<sheetView odd="1" ')],
)
def test_a_workbooks_styles_play_no_part(tmp_path, old, new):
    plain = workbook(tmp_path / "plain.xlsx", data=[["a", "b"], [1, date(2020, 1, 2)]])
    with ZipFile(plain) as source, ZipFile(tmp_path / "odd.xlsx", "w") as odd:
        for name in source.namelist():
            odd.writestr(name, source.read(name).replace(old, new))
    assert values(read_sheet(tmp_path / "odd.xlsx")) == {"a": [1], "b": ["2020-01-02"]}


def test_a_merged_cell_counts_in_each_of_its_rows_and_in_one_column(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Trial"], ["a", "b", "c"], ["x", 1, 2], [None, 3], ["y", 4, 5]]:
        book.active.append(row)
    for span in ("A1:C1", "A3:A4", "B4:C4"):
        book.active.merge_cells(span)
    book.save(tmp_path / "t.xlsx")
    expected = {"a": ["x", "x", "y"], "b": [1, 3, 4], "c": [2, None, 5]}
    assert values(read_sheet(tmp_path / "t.xlsx")) == expected


@pytest.mark.parametrize("corner", ["XFD1048576", "Z1000000"])
def test_a_stray_value_in_a_far_cell_is_refused(tmp_path, corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = "a"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"^t\.xlsx: .*cells"):
        read_sheet(tmp_path / "t.xlsx")


def test_a_workbook_is_refused_by_its_unpacked_size(tmp_path, monkeypatch):
    path = workbook(tmp_path / "t.xlsx", data=[["a", "b"]] + [[1, 2]] * 2000)
    monkeypatch.setattr(workbooks, "MOST_WORKBOOK_BYTES", 2 * path.stat().st_size)
    with pytest.raises(ValueError, match=r"t\.xlsx: the workbook unpacks to .*CSV"):
        read_sheet(path)


@pytest.mark.parametrize(
    ("name", "write"), [("t.parquet", parquet.write_table), ("t.arrow", feather.write_feather)]
)
def test_parquet_and_arrow_keep_their_types(tmp_path, name, write):
    more = {"group": [1.0, 2.0, np.nan], "kind": pa.array(["x", "", "x"]).dictionary_encode()}
    write(pa.table(EXPECTED | more), tmp_path / name)
    expected = EXPECTED | {"group": ["1", "2", None], "kind": ["x", None, "x"]}
    assert values(read_sheet(tmp_path / name, text=["group"])) == expected
    write(pa.table({"vector": [[1, 2]]}), tmp_path / name)
    with pytest.raises(ValueError, match="'vector' must hold numbers or text"):
        read_sheet(tmp_path / name)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.arrow", "t.xls"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name):
    with pytest.raises(ValueError, match=f"^{name}: "):
        read(CLEAN, name)


def test_a_column_is_found_exactly_or_else_by_its_only_likeness():
    frame = pd.DataFrame(columns=["Outcome", "age", "Age"])
    assert column(frame, " outcome", "t.csv") == "Outcome"
    assert column(frame, "Age", "t.csv") == "Age"
    with pytest.raises(ValueError, match="'AGE' could be any of age, Age"):
        column(frame, "AGE", "t.csv")
    with pytest.raises(ValueError, match=r"t\.csv: no column 'Outcom'\. Did you mean 'Outcome'"):
        column(frame, "Outcom", "data/t.csv")
