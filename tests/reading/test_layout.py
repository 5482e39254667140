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
    "comments": "# Rents\n# by town, 2024\n#\n# " + CLEAN.replace("Bern", "# checked\nBern"),
    "names over two rows": CLEAN.replace("town,area,price", "Flat,,price\ntown,area,(CHF)"),
    "groups over the names": "Place,Flat,\n" + CLEAN,
    "rule": CLEAN.replace("price\n", "price\n----,----,-----\n"),
    "names on each page": CLEAN.replace("Genève", "\ntown,area,price\nGenève"),
    "remark": CLEAN.replace("1500", "1500,provisional"),
    "stray quote": CLEAN.replace("Bern", '"Bern'),
    "results below": CLEAN + ",,\n,slope,2.01\n,intercept,4.9\n",
    "stray quote at the end": CLEAN.replace("Genève", '"Genève'),
    "cut off": CLEAN + "Basel,4",
    "junk at the end": CLEAN + "\x1a",
    "code fence": f"```csv\n{CLEAN}```\n",
    "another table": CLEAN + "\nstation,from,to,by\nA,1,2,3\n",
    "doubled line ends": ("Rents\n" + CLEAN).replace("\n", "\r\r\n"),
    "a line break in a name": '"Flat\nin",,\n' + CLEAN.replace("price", '"price\n"'),
    "a sentence above spaces": "# Measured on Monday by Ann\n" + CLEAN.replace(",", " "),
    "a label before the names": "#Fields: " + CLEAN.replace(",", " ").replace("area", "area (m2)"),
    "commas in the names alone": "# town,area,price\n" + CLEAN.replace(",", " ").partition("\n")[2],
    "units with digits": CLEAN.replace("price\n", "price\n,1/s,N\n"),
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
        ("x,y,z\n0,1,2\n5,3,9\n", {"x": [0, 5], "y": [1, 3], "z": [2, 9]}),
        ("0,1,2\n5,3,9\n", {"0": [5], "1": [3], "2": [9]}),
        ("k,from,to\na,1990,1995\nb,1991,\n", {"k": ["a", "b"], "from": [1990, 1991], "to": [1995, None]}),
        ("Data\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("colour,name\n#A50026,red\n#0000FF,blue\n", {"colour": ["#A50026", "#0000FF"], "name": ["red", "blue"]}),
        ("Exported data\n1,27,0.5\n2,28,0.7\n", {"column 1": [1, 2], "column 2": [27, 28], "column 3": [0.5, 0.7]}),
        ("g,y\nDirect,1\nSource: web,2\n", {"g": ["Direct", "Source: web"], "y": [1, 2]}),
        ("y,x,z\n5,6,7\n8,9,9\n1,Provisional,\n", {"y": [5, 8], "x": [6, 9], "z": [7, 9]}),
        (",Rate,\nState,,\n,1990,2000\nA,3.5,4\n", {"column 1": ["A"], "1990": [3.5], "2000": [4]}),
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
    assert "does not sum the other rows: line 4" in notes


def test_rows_of_junk_do_not_end_the_table(read):
    junk = "An old car for sale at a good price,ask,\nJeep,old,ask\n"
    assert read("name,year,price\n" + "a,2001,5\n" * 20 + junk + "b,2002,6\n" * 20)[0]["price"][-20:] == [6] * 20


def test_titles_that_sound_like_statistics_are_data(read):
    assert len(read("film,x,y\n" + "Up,1,2\nJaws,5,3\n" * 5 + "Mean Girls,33,41\nTotal Recall,52,17\n")[0]["y"]) == 12


@pytest.mark.parametrize("odd", ["inf,,", "7,oops,", "nan,,", '"","",""', "see the note below the table,,"])
@pytest.mark.parametrize("later", ["", "\n"])
def test_every_pass_finds_the_same_rows(read, odd, later):
    content = "x,y,z\n" + "1.5,2.5,3.5\n" * 30 + f",,\n{odd}\n" + f"4.5,5.5,6.5\n{later}" * 5
    heights = {len(read(text, [name])[0][name]) for name in "xyz" for text in (content, content.replace("\n\n", "\n"))}
    assert len(heights) == 1


@pytest.mark.parametrize(("name", "rows"), [("Norris", 36), ("Pontius", 40), ("Filip", 82), ("Longley", 16)])
def test_data_under_a_long_description(read, data, name, rows):
    table = read(data / "nist" / f"{name}.dat")[0]
    assert len(table["y"]) == rows


def test_each_of_two_tables_can_be_chosen(read):
    both = CLEAN + "\nLast year\n" + CLEAN.replace("00\n", "\n")
    table, notes = read(both, header=1)
    assert table == TABLE
    assert "Stopped at line 6" in notes
    assert read(both, header=7)[0]["price"] == [12, 15, 21]


def test_aligned_text_is_read_by_position_where_counting_fails(read):
    lines = [
        "# Monthly means, made freely available to all.",
        "#                 mean   days",
        "#                 depth",
        "1958  Leeds     315.71     -1",
        "1959  New York  317.45*     3",
        "1960  Hull                 12",
        "1961  Ayr       317.50     30  Provisional",
        *(f"{year}  Carlisle  318.00     31" for year in range(1962, 1970)),
    ]
    table = read("\n".join(lines))[0]
    assert list(table) == ["column 1", "column 2", "mean depth", "days"]
    assert [cells[:4] for cells in table.values()] == [
        [1958, 1959, 1960, 1961],
        ["Leeds", "New York", "Hull", "Ayr"],
        [315.71, 317.45, None, 317.5],
        [-1, 3, 12, 30],
    ]


def test_short_rows_end_in_gaps(read):
    table, notes = read("x,y,remark,z\n1,2\n3,4,seen\n5,6\n7,8,,9\n")
    assert table == {"x": [1, 3, 5, 7], "y": [2, 4, 6, 8], "remark": [None, "seen", None, None], "z": [None] * 3 + [9]}
    assert "3 lines left off" in notes


def test_a_rare_row_that_does_not_fit_is_named_and_never_shifted(read):
    content = "name,x,y\n" + "a,1,2\n" * 20 + "Smith, J,3,4\n" + "b,5,6\n" * 20
    table, notes = read(content)
    assert table["x"] == [1] * 20 + [5] * 20
    assert "1 line whose cells do not fit the columns, starting at line 22" in notes
    table = read(content, every_row=True)[0]
    assert (table["name"][20], table["x"][19:22]) == ("Smith,J,3,4", [1, None, 5])


def test_stray_quotes_swallow_no_row_and_true_ones_still_span_lines(read):
    assert read('item,x\n"big,1\nsmall",2\n"big,3\nsmall",4\n')[0]["x"] == [1, 2, 3, 4]
    assert read('x,y,note\n1,2,"big\n3,4\n5,6,small"\n')[0]["x"] == [1, 3, 5]
    assert read('x,note\n1,"a, b\nc"\n2,"d\ne, f"\n')[0] == {"x": [1, 2], "note": ["a, b\nc", "d\ne, f"]}


@pytest.mark.parametrize("is_first", [False, True])
def test_subtotals_at_any_level(read, rng, is_first):
    values = rng.integers(1, 99, (2, 3, 4, 2))

    def block(label, cells):
        total = "{} Total,2024,{},{}\n".format(label, *cells.reshape(-1, 2).sum(axis=0))
        if cells.ndim == 1:
            return "{},2024,{},{}\n".format(label, *cells)
        parts = "".join(block(f"{label}{index}", part) for index, part in enumerate(cells))
        return total + parts if is_first else parts + total

    table, notes = read("place,year,x,y\n" + block("P", values))
    assert table["x"] == values[..., 0].ravel().tolist()
    assert "9 lines of totals" in notes


def test_a_category_named_total_is_data(read, rng):
    rows = [f"{rng.choice(['Shell', 'Total', 'BP'])},{rng.integers(1, 5)}\n" for _ in range(500)]
    assert len(read("firm,y\n" + "".join(rows))[0]["y"]) == 500


def test_categories_named_like_totals_lose_no_row(read, rng):
    for _ in range(100):
        rows = [
            f"{rng.choice(['Fall', 'Sum', 'Win', 'Average'])},{x},{z},{5 + 2 * x - z}\n"
            for x, z in rng.integers(0, 4, (rng.integers(10, 40), 2))
        ]
        assert len(read("season,x,z,y\n" + "".join(rows))[0]["y"]) == len(rows)


@pytest.mark.parametrize(
    "summary",
    [
        ",,510,",
        ",Total,510,",
        ",210,510,.251",
        "League Average,35,85,.25\n,210,510,.251",
        "Mean,35,85,.25",
        "Mean,35,85,.25\nSD,18.7,25.6,.014",
        "Total,210,510,1.5\nMin,10,52,.23\nMax,60,115,.27\nCount,6,6,6",
    ],
)
def test_summaries_at_the_foot(read, summary):
    rows = "A,10,52,.25\nB,20,61,.27\nC,30,83,.24\nD,40,88,.26\nE,50,111,.23\nF,60,115,.25\n"
    assert read(f"team,hr,runs,avg\n{rows}{summary}\n")[0]["runs"] == [52, 61, 83, 88, 111, 115]


@pytest.mark.parametrize(
    ("content", "x"),
    [
        ("x,z\n,\n1,2\n,\n\n3,4\n,\n", [None, 1, None, 3, None]),
        ("x,z\n1,2\n3,4\n,\n,\n", [1, 3]),
        ('x\n1\n\n3\n""\n', [1, None, 3, None]),
        ('x\n1\n2\n""\n""\n', [1, 2, None, None]),
        ("x,z\n,\n", [None]),
        ("x,z\n1,2\n3,4\n______\n", [1, 3]),
        ("x,z\n1,2\n3,4\n,\nSpecial values,\n:,not available\n", [1, 3]),
        ("x,z\nNA,?\n1,2\n3,4\n#N/A,#N/A\n", [None, 1, 3, None]),
        ("x,z\nmm,s\nAvg,Avg\n1,2\n3,4\n", [1, 3]),
        ("x,z\nkg,m\n1,2\n3,4\n", [1, 3]),
        ("id,x,z\n#1,,\nb,1,2\n#3,,\n", [None, 1, None]),
        ("rating,x,z\nGood,10,2\nAverage,10,2\n", [10, 10]),
        ("id,x,z\nShell,10,2\nBP,30,4\nTotal,25,6\n", [10, 30, 25]),
        ("x\n1\n2\n3\noops\n", [1, 2, 3, None]),
        ("x,z\n" + "1,2\n" * 5 + "5,10\n", [1] * 5 + [5]),
        ("name,x,z\na,1,2\nb,3,4\nc", [1, 3, None]),
        ("name,x,z\na,1,2\nb,3,4\nc,5", [1, 3, 5]),
    ],
)
def test_every_row_that_is_owed_a_prediction_is_kept(read, content, x):
    assert read(content, expected={"x": "number"}, every_row=True)[0]["x"] == x


@pytest.mark.parametrize("name", ["µg/m³", "Temp (°C)", "£", "Genève", "naïve – “x”"])
def test_a_few_western_characters_are_windows_1252(read, name):
    assert list(read(f"x,{name}\n1,2\n".encode("cp1252"))[0])[1] == name


@pytest.mark.parametrize(
    ("name", "encoding"), [("Площадь", "cp1251"), ("上海市价格", "gbk"), ("東京都の価格", "cp932")]
)
def test_other_scripts_are_detected(read, name, encoding):
    assert list(read(f"x,{name}\n1,2\n".encode(encoding))[0])[1] == name


def test_header_option(read):
    assert read("title\n1,2\n3,4\n", header=2)[0] == {"1": [3], "2": [4]}
    assert read("a,b\nc,d\n", header=0)[0] == {"column 1": ["a", "c"], "column 2": ["b", "d"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data rows"),
        ("x,y\n", "no data rows"),
        (CLEAN + "\nLast year\n" + CLEAN, "line 6: another table.*--header 1 .*--header 7"),
        (CLEAN.replace("61", "6,1"), "line 3: expected 3 cells but found 4"),
        (CLEAN.replace("Bern,61,1500", '"Bern'), "line 3: a quote opens"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot read"),
        ("<html><table><tr><td>1</td></tr></table>", "web page"),
        (CLEAN + "\nBasel,absent,sick\nChur,4,5\n", "line 6: another table seems"),
        (b"PK\x03\x04broken", "Cannot read"),
        (b"PAR1\x15broken", "Cannot read"),
    ],
)
def test_broken_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
