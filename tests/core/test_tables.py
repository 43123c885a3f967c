import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from rtgaze import RtgazeError
from rtgaze.core.tables import read_table

TEXT = "time;text\r\n1,5;relié “größe” €\r\n1020,125;NA\r\n"
ROWS = [(1.5, "relié “größe” €"), (1020.125, "NA")]


def read(table):
    return [(row.numbers["time"], row.cells["text"]) for row in read_table(table, ["time"], ["text"], ["extra"])]


def workbook(path, *sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_text_reads_the_same_in_each_encoding(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes(TEXT.encode(encoding))
    assert read(str(tmp_path / "a.txt")) == ROWS


def test_a_workbook_is_read_from_the_sheet_that_has_the_header(tmp_path):
    table = [["Pilot"], [], [None, "Time", "Text"], *([None, *row] for row in ROWS)]
    assert read(path := workbook(tmp_path / "a.XLSX", [["Notes"]], table)) == ROWS
    assert read_table(path, ["time"])[0].place == f"{path}, line 4"


def test_a_dataframe_keeps_its_values_and_may_have_a_column_as_its_index():
    table = pd.DataFrame([*ROWS, (0.1 + 0.2, '#1, "a"\nb')], columns=["time", "Text"])
    assert (
        read(table) == read(table.set_index("time")) == read(table[["Text", "time"]]) == list(map(tuple, table.values))
    )
    labels = pd.DataFrame({"video": ["a", "b"], "session": [1, None]})
    assert [row.cells["session"] for row in read_table(labels, [], ["video"])] == ["1", ""]


def bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(21_000_000))
    return path


def written(path, data):
    path.write_bytes(data)
    return path


BAD = {
    r"DataFrame \(time, text\), row 1: time is ''": lambda _: pd.read_csv(io.StringIO("time,text\n1,a\n,b")),
    r"DataFrame \(when\) has no column time, text": lambda _: pd.DataFrame({"when": [1]}),
    "given as a list": lambda _: [(1, "a")],
    "line 2: extra is '#REF!'": lambda path: workbook(path, [["time", "text", "extra"], [1, "a", "#REF!"]]),
    "cannot be read as a workbook": lambda path: written(path, b"time,text\n1,a\n"),
    "unpacks to over 20 MB": bomb,
    "has no column time": lambda path: written(path.with_suffix(".csv"), TEXT.encode("utf-16-le")),
}


@pytest.mark.parametrize("message", BAD)
def test_a_table_that_cannot_be_used_says_why(tmp_path, message):
    with pytest.raises(RtgazeError, match=message):
        read(BAD[message](tmp_path / "a.xlsx"))
