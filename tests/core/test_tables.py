import csv
import json

import pytest

from tracegym.core.errors import UserError
from tracegym.core.tables import read_mark, read_number, read_rows, write_csv

ROWS = [{"id": "café", "correct": "1"}, {"id": "two\nlines; and, more", "correct": "0"}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TABLE = 'id,correct\ncafé,1\n"two\nlines; and, more",0\n'
SAVED = {
    "json lines": LINES,
    "blank lines": f"\n\n{LINES}\n \n",
    "no last newline": LINES.rstrip(),
    "an array": json.dumps(ROWS),
    "an indented array": json.dumps(ROWS, indent=2),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "other keys": LINES.replace('"id"', '" ID "'),
    "csv": TABLE,
    "semicolons": TABLE.replace("id,", "id;").replace(",1", ";1").replace(",0", ";0"),
    "tabs": TABLE.replace("id,", "id\t").replace(",1", "\t1").replace(",0", "\t0"),
    "a title": f"Results, March\n,\n{TABLE},\n",
    "other headers": TABLE.replace("id,correct", "ID , Correct"),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_rows_read_alike_however_they_were_saved(tmp_path, form, encoding, newline):
    (tmp_path / "rows").write_text(SAVED[form], encoding=encoding, newline=newline)
    assert [row for _, row in read_rows(tmp_path / "rows", ["id", "correct"])] == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + '{"id": "cut', "line 3, column 8: not valid JSON"),
        (json.dumps(ROWS)[:-1], "never closed"),
        (LINES + "[1]", "line 3: expected a JSON object"),
        (LINES + '{"id": 1}', "line 3: there is no 'correct'"),
        ('{"a":' * 100_000, "nested too deeply"),
        (f"```json\n{LINES}```", "line 1: '```json' is not JSON"),
        (f"\n# March\n{LINES}", "line 2: '# March' is not JSON"),
        (TABLE + "x,1,2\n", "line 5: the row has 3 cells"),
        (TABLE + '"x,1\n', "line 5: not valid CSV"),
        ("id,right\na,1\n", "no column 'correct'"),
        ("id,correct,Correct\na,1,0\n", "'correct' is there twice"),
    ],
)
def test_a_broken_file_names_the_line_and_the_cause(tmp_path, text, message):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(UserError, match=message):
        list(read_rows(tmp_path / "rows", ["id", "correct"]))


def test_marks_and_numbers():
    assert [read_mark(each) for each in (True, "TRUE", " yes", 1, "1,0")] == [1] * 5
    assert [read_mark(each) for each in ("False", "no", 0.0, "", None, "0,25")] == [0, 0, 0, None, None, 0.25]
    assert [read_number(each) for each in ("87,5", "1,125", "1e-5", "NA")] == [87.5, 1.125, 1e-5, None]
    for bad in ("maybe", 2, -1):
        with pytest.raises(UserError, match="true or false"):
            read_mark(bad)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(
        tmp_path / "t.csv", ["a", "b", "c"], [{"a": "=1+1", "b": -0.25, "c": None}, {"a": " @x", "b": 0.0, "c": True}]
    )
    assert list(csv.reader((tmp_path / "t.csv").open()))[1:] == [["'=1+1", "-0.25", ""], ["' @x", "0", "true"]]


def test_numbers_are_written_to_six_places(tmp_path):
    numbers = [1 / 3, 1234.56789012, -1e-9, float("nan")]
    write_csv(tmp_path / "t.csv", ["a", "b"], [{"a": number, "b": 1} for number in numbers])
    assert (tmp_path / "t.csv").read_text() == "a,b\n0.333333,1\n1234.56789,1\n0,1\n,1\n"


@pytest.mark.parametrize("ending", ["Total,1\n", "TOTAL:,\n", "Sum,1\nAverage,0.5\n", ",\nGrand total,50%\n"])
def test_a_spreadsheets_totals_are_not_rows(tmp_path, capsys, ending):
    (tmp_path / "rows").write_text(TABLE + ending)
    assert [row for _, row in read_rows(tmp_path / "rows", ["id", "correct"])] == ROWS
    assert "is left out" in capsys.readouterr().err


@pytest.mark.parametrize("rows", ["a,1\nmean,unkind\n", "total,1\nb,2\n", "sum,1\nsum,2\n"])
def test_an_item_that_only_begins_like_a_total_is_kept(tmp_path, rows):
    (tmp_path / "rows").write_text("question,answer\n" + rows)
    assert len(list(read_rows(tmp_path / "rows", ["question", "answer"]))) == 2
