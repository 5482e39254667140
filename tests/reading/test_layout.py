import gzip

import pytest

from fitline.errors import InputError

CLEAN = "town,area,price\nZürich,50.5,1200\nBern,61,1500\nGenève,72.25,2100\n"
TABLE = {"town": ["Zürich", "Bern", "Genève"], "area": [50.5, 61, 72.25], "price": [1200, 1500, 2100]}
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "aligned": CLEAN.replace(",", " \t  "),
    "spaced": CLEAN.replace(",", " , "),
    "quoted after a space": CLEAN.replace("Bern", ' "Bern"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "titles": "Rents, by town\n\nYear,2024\n" + CLEAN,
    "units": CLEAN.replace("price\n", "price\n,m2,CHF\n"),
    "empty rows": CLEAN.replace("\nBern", "\n\n,,\nBern") + "\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "totals": CLEAN + "Total,183.75,4800\n",
    "footnote": CLEAN + "Total,,4800\n\nSource: survey, 2024\n",
}


@pytest.mark.parametrize("how", SAVED)
def test_same_table_however_saved(read, how):
    assert read(SAVED[how])[0] == TABLE


@pytest.mark.parametrize(
    ("name", "rows", "width", "last", "gaps"),
    [
        ("boston_house_prices.csv", 506, 14, 11.9, 0),
        ("housing.data", 506, 14, 11.9, 0),
        ("california_housing.csv", 20640, 10, "INLAND", 207),
        ("winequality-red.csv", 1599, 12, 6, 0),
        ("insurance.csv", 1338, 7, 29141.3603, 0),
        ("Advertising.csv", 200, 5, 13.4, 0),
        ("auto-mpg.data", 398, 9, "chevy s-10", 6),
        ("ex1data2.txt", 47, 3, 239500, 0),
        ("Concrete_Data.xls", 1030, 9, pytest.approx(32.4, abs=0.01), 0),
        ("SeoulBikeData.csv", 8760, 14, "Yes", 0),
        ("GLB.Ts+dSST.csv", 143, 19, 0.86, 2),
    ],
)
def test_public_tables(read, data, name, rows, width, last, gaps):
    columns = list(read(data / "tables" / name)[0].values())
    assert (len(columns[0]), len(columns), columns[-1][-1]) == (rows, width, last)
    assert sum(column.count(None) for column in columns) == gaps


@pytest.mark.parametrize(
    ("content", "table"),
    [
        ("1,5;2\n3,5;4\n", {"column 1": [1.5, 3.5], "column 2": [2, 4]}),
        ("1,,\n4,5,6\n7,8,9\n", {"column 1": [1, 4, 7], "column 2": [None, 5, 8], "column 3": [None, 6, 9]}),
        ("# x y\n1 200\n3 400\n", {"x": [1, 3], "y": [200, 400]}),
        ("x,y\n-,$\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("k,y\n1st,1\n2nd,2\n", {"k": ["1st", "2nd"], "y": [1, 2]}),
        ("k,x,y\na,1,0\nb,2,0\nTotal,9,0\n", {"k": ["a", "b", "Total"], "x": [1, 2, 9], "y": [0, 0, 0]}),
        ("x\n1,5\n2,5\n", {"x": [1.5, 2.5]}),
        ("town\nNew York\nBern\n", {"town": ["New York", "Bern"]}),
        ("a,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        (",y\n0,5\n1,6\n", {"column 1": [0, 1], "y": [5, 6]}),
        ("x,x,X\n1,2,3\n", {"x": [1], "x (2)": [2], "X": [3]}),
        ("*,^a$\n1,2\n", {"*": [1], "^a$": [2]}),
        ("land,2019,2020\nCH,5,6\n", {"land": ["CH"], "2019": [5], "2020": [6]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', {"column 1": [1, 2], "x": [5, 7], "y": [6, 8]}),
        ("x,y\n1,2\n3,4\nTotal,6\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n" + "1,2\n" * 5 + "5,10\n", {"x": [1] * 5, "y": [2] * 5}),
        ("x,y\n" + "1,2\n" * 5 + "5,11\n", {"x": [1] * 5 + [5], "y": [2] * 5 + [11]}),
        ("firm,y\nBP,1\nEni,2\nShell,\n", {"firm": ["BP", "Eni", "Shell"], "y": [1, 2, None]}),
    ],
)
def test_small_tables(read, content, table):
    assert read(content)[0] == table


def test_a_row_named_total_is_kept_unless_it_adds_up(read):
    table, notes = read("firm,sales\nShell,380\nBP,240\nTotal,260\n")
    assert table["sales"] == [380, 240, 260]
    assert "Kept line 4" in notes


def test_header_option(read):
    assert read("title\n1,2\n3,4\n", header=2)[0] == {"1": [3], "2": [4]}
    assert read("a,b\nc,d\n", header=0)[0] == {"column 1": ["a", "c"], "column 2": ["b", "d"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data rows"),
        ("x,y\n", "no data rows"),
        (CLEAN + "Basel,4", "line 5: expected 3 cells but found 2"),
        (CLEAN + "Bas", "line 5: expected 3 cells but found 1"),
        (CLEAN.replace("61", "6,1"), "line 3: expected 3 cells but found 4"),
        (CLEAN.replace("Bern", '"Bern'), "line 3: a quote opens"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot read"),
        (b"PK\x03\x04broken", "Cannot read"),
        (b"PAR1\x15broken", "Cannot read"),
    ],
)
def test_broken_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
