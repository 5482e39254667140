"""What first appears many blocks into a file."""

from datetime import datetime

import pytest

from fitline.errors import InputError

pytestmark = pytest.mark.usefixtures("small_blocks")

ROWS = 20_000


def long(usual, late, sep=","):
    rows = f"1000{sep}{usual}{sep}2000\n" * ROWS
    return f"a{sep}x{sep}b\n{rows}{late}\n{rows}"


@pytest.mark.parametrize(
    ("usual", "late", "sep", "value"),
    [
        ("3", "2.75", ",", 2.75),
        ("3", "2,75", ";", 2.75),
        ("3", "NA", ",", None),
        ("3", "nan", ",", None),
        ("", "red", ",", "red"),
        ("", "4.5", ",", 4.5),
        ("red", "grün", ",", "grün"),
        ("red", '5" nail', ",", '5" nail'),
        ("01/02/2024", "13/02/2024", ",", datetime(2024, 2, 13)),
    ],
)
def test_late_value(read, usual, late, sep, value):
    values = read(long(usual, f"1{sep}{late}{sep}2", sep))[0]["x"]
    assert (len(values), values[ROWS]) == (2 * ROWS + 1, value)


@pytest.mark.parametrize("late", ["1,oops,2", "1,inf,2", "1,2", "1,2,3,4", "oops,2"])
def test_late_fault_names_its_line(read, late):
    assert f"starting at line {ROWS + 2}" in read(long("3", late), ["x"])[1]


def test_late_open_quote(read):
    with pytest.raises(InputError, match=f"line {ROWS + 2}: a quote opens"):
        read(long("3", '1,"two\nlines,3'))


def test_a_column_that_turns_to_something_else_is_refused(read):
    with pytest.raises(InputError, match=f"line {ROWS + 2}: column 'x' has 'A0'"):
        read(long("3", "\n".join(f"1,A{number},2" for number in range(ROWS))))


def test_quoted_line_breaks_survive_block_edges(read):
    usual = '"one,\ntwo\nthree"'
    assert set(read(long(usual, f"1,{usual},"))[0]["x"]) == {"one,\ntwo\nthree"}
    assert f"line {3 * ROWS + 2}: 'oops'" in read(long(usual, "1,x,oops"))[1]


def test_totals_and_blank_lines(read):
    table, notes = read(long("red", ",,\n") + f"{2000 * ROWS},Total,{4000 * ROWS}\n")
    assert table["a"] == [1000] * 2 * ROWS
    assert "1 line of totals" in notes
