from datetime import datetime

import pytest

from fitline.errors import InputError


def column(*cells, sep="\t"):
    return f"id{sep}x\n" + "".join(f"{index}{sep}{cell}\n" for index, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,234.50", "($5)", "-$6", "7"], [1234.5, -5, -6, 7]),
        (["1.234,5 €", "1.234 €"], [1234.5, 1234]),
        (["1 234,5", "1'000", "5-", "−2"], [1234.5, 1000, -5, -2]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["50 m²", "60m²", "n/a"], [50, 60, None]),
        (["１２", "1e3", "None", "-", "NaN", "#DIV/0!"], [12, 1000, None, None, None, None]),
        (["None", "gas", "NA", " oil "], ["None", "gas", None, "oil"]),
        (["EU", "NA", "APAC"], ["EU", "NA", "APAC"]),
        (["TRUE", "False"], ["true", "false"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["2024-02-01", "1 Feb 2024", "February 1st, 2024", "2024年2月1日"], [datetime(2024, 2, 1)] * 4),
        (["01/02/24", "13/02/24"], [datetime(2024, 2, 1), datetime(2024, 2, 13)]),
        (["1/2/2024 12:30 AM", "1/13/2024 1:05 pm"], [datetime(2024, 1, 2, 0, 30), datetime(2024, 1, 13, 13, 5)]),
        (["2024-02-01T05:30:00+05:30", "2024-02", "Feb 2024", "?"], [datetime(2024, 2, 1)] * 3 + [None]),
    ],
)
def test_values(read, cells, values):
    assert read(column(*cells))[0]["x"] == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3x4", "5"], "line 4: column 'x' has '3x4'.*--na.*--categorical.*--drop"),
        (["oops", "2", "3", "5"], "line 2: column 'x' has 'oops'"),
        (["1", "2", "5k"], "'5k', which is not a number"),
        (["1 kg", "2 kg", "3 lb"], "'3 lb', but its other numbers are in 'kg'"),
        (["1", "inf", "2"], "line 3.*infinite"),
        (["1,234", "2,345"], "--decimal"),
        (["1.5", "2.5", "3,5"], "line 4.*--decimal"),
        (["01/02/2024", "03/04/2024"], "line 2.*--dates"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "line 4.*not a date"),
    ],
)
def test_bad_cells_are_named_only_when_their_column_is_read(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(column(*cells))
    assert read(column(*cells), ["id"])[0] == {"id": list(range(len(cells)))}


def test_options_settle_doubts(read):
    assert read(column("1,234"), decimal=",")[0]["x"] == [1.234]
    assert read(column("1.234", sep=";"), decimal=",")[0]["x"] == [1234]
    assert read(column("01/02/2024"), dates="mdy")[0]["x"] == [datetime(2024, 1, 2)]
    assert read(column("1", "-999.0", "lost"), na=("-999", "lost"))[0]["x"] == [1, None, None]
    assert read(column("1", "1.0", "2.50", "007"), categorical=("2",))[0]["x"] == ["1", "1", "2.50", "007"]


def test_expected_kinds_override_inference(read):
    expected = {"zip": "text", "note": "text", "day": "date", "absent": "number"}
    assert read("ZIP,note,day\n8001,,\n", expected=expected)[0] == {"ZIP": ["8001"], "note": [None], "day": [None]}


def test_many_different_codes_among_numbers_are_text(read):
    cells = [f"PC {n}" if n % 3 == 0 else str(n) for n in range(60)]
    assert read(column(*cells))[0]["x"] == cells
