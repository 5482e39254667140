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
        (["56.0*", "7#", "8 [1]", "9"], [56, 7, 8, 9]),
        (["11¹", "35950 p", ": c", "8 # redo", '="37"', "'38"], [11, 35950, None, 8, 37, 38]),
        (["26.898", "1:29.401"], [26.898, 89.401]),
        (["5", "6", "7", "8 km", "9 km"], [5, 6, 7, 8, 9]),
        (["2024-02-01", "1706745600", "1 Feb 2024"], [datetime(2024, 2, 1)] * 3),
        (["20 bhp", "25", "30 BHP"], [20, 25, 30]),
        (["5k", "1.1k", "850", "2M", "1B"], [5000, 1100, 850, 2e6, 1e9]),
        (["$5K", "$1.5m", "$7"], [5000, 1.5e6, 7]),
        (["300 K", "273 K"], [300, 273]),
        (["09:30", "18:00:30", "1:05 pm"], [34200, 64830, 47100]),
        (["2h 50m", "19h", "45 min", "1 days 00:00:01.5", "PT1M"], [10200, 68400, 2700, 86401.5, 60]),
        (["59:30", "1:02:10"], [3570, 3730]),
        (["1:23.45", "2:01"], [83.45, 121]),
        (["TRUE", "False"], ["true", "false"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["2024-02-01", "1 Feb 2024", "February 1st, 2024", "2024年2月1日"], [datetime(2024, 2, 1)] * 4),
        (["01/02/24", "13/02/24"], [datetime(2024, 2, 1), datetime(2024, 2, 13)]),
        (["1/2/2024 12:30 AM", "1/13/2024 1:05 pm"], [datetime(2024, 1, 2, 0, 30), datetime(2024, 1, 13, 13, 5)]),
        (["2024-02-01T05:30:00+05:30", "2024-02", "Feb 2024", "?"], [datetime(2024, 2, 1)] * 3 + [None]),
        (
            ["01/01/2023", "01/02/2023", "01/01/2024"],
            [datetime(2023, 1, 1), datetime(2023, 2, 1), datetime(2024, 1, 1)],
        ),
        (["13/05/45", "13/05/82", "13/05/04"], [datetime(year, 5, 13) for year in (1945, 1982, 2004)]),
        (["13/05/24", "13/05/55"], [datetime(year, 5, 13) for year in (1924, 1955)]),
        (["Jan-11", "Jan-12", "Jan-13", "Jan-14", "Feb-01"], ["Jan-11", "Jan-12", "Jan-13", "Jan-14", "Feb-01"]),
        (["201301", "201303", "201304", "201305"], [201301, 201303, 201304, 201305]),
        ([f"978030774180{n}" for n in range(5)], [9780307741800 + n for n in range(5)]),
        (["1700000000", "1700000060"], [1700000000, 1700000060]),
    ],
)
def test_values(read, cells, values):
    assert read(column(*cells))[0]["x"] == values


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y%m%dT%H%M%S", "%Y%m%d:%H%M", "%Y%m%d", "%Y%m", "%b-%y", "%Y %b", "%YM%m", "%m/%Y", "%d%b%Y", "%-d-%b-%y"),
        *(
            "%a, %d %b %Y %H:%M:%S GMT",
            "%B %-d, %Y",
            "%Y.%m.%d",
            "%Y/%m",
            "%YQ{q}",
            "%Y-Q{q}",
            "Q{q} %Y",
            "{q}Q%Y",
            "{q}Q%y",
            "%m.%Y",
            "Q{q}-%y",
            "%a %b %d %H:%M:%S +0000 %Y",
        ),
    ],
)
def test_date_spellings(read, spelling):
    days = [datetime(2011 + index // 4, 1 + 3 * (index % 4), 1) for index in range(12)]
    cells = [day.strftime(spelling.format(q=1 + day.month // 3)) for day in days]
    assert read(column(*cells))[0]["x"] == days


@pytest.mark.parametrize("digits", ["", "000", "000000000"])
def test_unix_times_are_dates_under_such_a_name(read, digits):
    table = read(f"created_at,y\n1700000000{digits},1\n1700000060{digits},2\n")[0]
    assert table["created_at"] == [datetime(2023, 11, 14, 22, minute, 20) for minute in (13, 14)]
    assert read("lifetime_revenue,y\n1700000000,1\n")[0]["lifetime_revenue"] == [1700000000]


@pytest.mark.parametrize(
    "labels",
    [
        ["1Fam", "2Fam", "Duplex"],
        ["1 stop", "2 stops", "non-stop"],
        ["1. Single", "2. Married"],
        ["4WD", "2WD", "AWD"],
        ["0", "1", "2", "3+"],
        ["1Story", "2Story", "1.5Fin"],
        ["1B", "2B", "3B", "SS"],
        ["08:00", "12:00", "16:00"],
        ["18-25", "26-35"],
        ["50-", "55-"],
        ["3G", "4G", "5G"],
        [*map(str, range(2, 11)), *"JQKA"],
    ],
)
def test_labels_with_digits_are_text(read, labels):
    for times in 6, 4000:
        assert read(column(*labels * times))[0]["x"] == labels * times


@pytest.mark.parametrize(
    ("usual", "bad"),
    [
        *(("{}", bad) for bad in ("3x4", "oops", "inf", "12 kg", "10²", "150k", "10 - 12")),
        ("{} kg", "3 lb"),
        ("{}%", "0.1"),
        ("{} m", "7 M"),
        ("{}.5", "3,5"),
        ("2024-01-{}", "2024-02-30"),
    ],
)
def test_a_few_unreadable_cells_are_named_gaps(read, usual, bad):
    cells = [usual.format(number) for number in range(10, 30)]
    clean = read(column(*cells))[0]["x"]
    table, notes = read(column(bad, *cells, bad))
    assert table["x"] == [None, *clean, None]
    assert f"2 unreadable cells of 'x' for gaps, starting at line 2: '{bad}'" in notes


def test_one_word_is_a_gap_however_often_it_comes(read):
    assert read(column(*["MM"] * 20, "1.5", "2.5", "3"))[0]["x"] == [None] * 20 + [1.5, 2.5, 3]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{n} {'kg' if n % 3 else 'lb'}" for n in range(1, 31)], "line 4.*'3 lb'.*in 'kg'.*10 of its 30 cells"),
        ([str(n) if n % 3 else "<0.5" for n in range(1, 91)], "line 4.*'<0.5'.*--na.*--categorical.*--drop"),
        (["1,234", "2,345"], "--decimal"),
        (["01/02/2024", "03/04/2024"], "line 2.*--dates"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "line 4.*order dmy"),
    ],
)
def test_what_could_change_the_answer_is_refused_only_if_its_column_is_read(read, cells, message):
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
