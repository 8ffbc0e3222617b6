"""Each variant of a file gives the clean result, or an error that names the cause."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from givenz.errors import InputError

CLEAN = pd.DataFrame(
    {
        "id": ["007", "7", "08", "9", "10", "11"],
        "group": ["Café", "None", "Café", "Zürich", "None", "Café"],
        "dose": [1.5, -0.25, 1234.5, np.nan, 2.0, 0.125],
    }
)
CSV = CLEAN.to_csv(index=False)
HEADER, *ROWS = CSV.splitlines()


def join_lines(*parts):
    return "\n".join(parts) + "\n"


def write_excel(sheets, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, **options)
    return buffer.getvalue()


def assert_clean(table):
    group, dose = (table.get_column(table.find(name)) for name in ("group", "dose"))
    assert list(table.subjects[table.subject_of_row]) == list(CLEAN["id"])
    assert [group.levels[int(code)] for code in group.values] == list(CLEAN["group"])
    np.testing.assert_array_equal(dose.values, CLEAN["dose"])


FORMS = {
    "clean": CSV,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands": CSV.replace("1234.5", '"1,234.5"'),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no final newline": CSV.rstrip(),
    "title": join_lines("Trial export", "", HEADER, *ROWS),
    "padded title": join_lines("Trial export,,", ",,", HEADER, *ROWS),
    "metadata": join_lines("Exported,2024-01-31", HEADER, *ROWS),
    "sep line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";", decimal=","),
    "empty rows": join_lines(HEADER, "", *ROWS[:3], ",,", "  ", *ROWS[3:], "", ",,"),
    "two files joined": join_lines(HEADER, *ROWS[:3], HEADER, *ROWS[3:]),
    "totals": join_lines(HEADER, *ROWS, "Total,,1237.875"),
    "footer": join_lines(HEADER, *ROWS, "Total,,1237.875", "Mean,,247.575", "Source: lab,,"),
    "missing as SPSS writes it": CLEAN.to_csv(index=False, na_rep="#NULL!"),
    "trailing separators": join_lines(HEADER, *(f"{row}," for row in ROWS)),
    "write.csv": CLEAN.to_csv(),
    "write.table": CLEAN.to_csv(index_label=False),
    "header case and spaces": join_lines(" ID , Group,DOSE ", *ROWS),
    "label case and spaces": CSV.replace("08,Café", " 08 , CAFÉ "),
    "separate accent": CSV.replace("08,Café", "08,Cafe\u0301"),
    "minus sign": CSV.replace("-", "\N{MINUS SIGN}"),
    **{f"missing as {m}": CLEAN.to_csv(index=False, na_rep=m) for m in ("NA", ".", "#N/A", "NaN")},
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(read, form):
    assert_clean(read(FORMS[form], id="id"))


def test_other_formats(read):
    assert_clean(read(gzip.compress(FORMS["tabs"].encode()), "file.TSV.gz", id="id"))
    assert_clean(read(CLEAN.to_parquet(), "file.parquet", id="id"))
    assert_clean(read(write_excel({"Data": CLEAN}, startrow=2, startcol=1), "file.xlsx", id="id"))
    book = write_excel({"Other": CLEAN[::-1], "Data": CLEAN})
    assert_clean(read(book, "file.xlsx", id="id", sheet="Data"))
    with pytest.raises(InputError, match="Set `sheet`: 'Other', 'Data'"):
        read(book, "file.xlsx")
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(book, "file.xlsx", sheet="Dta")


def test_nested_parquet_columns_are_skipped(read):
    extra = {"shape": b"\xff\x00", "visits": [[1, 2]] * len(CLEAN), "info": [{"a": 1}] * len(CLEAN)}
    assert_clean(read(CLEAN.assign(**extra).to_parquet(), "file.parquet", id="id"))


def test_settings_override_detection(read):
    text = join_lines("a,b,c", HEADER, *ROWS)
    assert_clean(read(text, id="id", header_row=2))
    assert_clean(read(CSV.encode("mac_roman"), id="id", encoding="mac_roman"))
    assert_clean(read(CLEAN.to_csv(index=False, sep=" ", na_rep="NA"), id="id", separator="space"))
    assert_clean(read(CLEAN.fillna(-999).to_csv(index=False), id="id", missing=["-999"]))
    assert read("land,x\nNA,1\nZA,2\n", not_missing=["NA"]).get_column("land").levels == (
        "NA",
        "ZA",
    )


@pytest.mark.parametrize(
    ("content", "path", "message"),
    [
        ("", "a.csv", "a.csv: the file is empty"),
        ("x,y\n", "a.csv", "no rows of data"),
        (join_lines(HEADER, *ROWS[:2], "1,a,2,5", *ROWS[2:]), "a.csv", "row 4 has 4 fields"),
        (join_lines(HEADER, *ROWS, "12,Ca"), "a.csv", "row 8 has 2 fields"),
        (gzip.compress(CSV.encode(), mtime=0)[:-9], "a.csv.gz", "damaged"),
        ("x y\n1 2\n", "a.txt", "only one column. Set `separator`"),
        (CSV, "a.xlsx", "damaged"),
        (CSV, "a.parquet", "damaged"),
        (CSV, "a.sav", "damaged"),
        (CSV, "a.dta", "damaged"),
        (CSV, "a.sas7bdat", "damaged"),
        (CSV, "a.xpt", "damaged"),
        (CSV, "a.rds", "Export to CSV"),
        (bytes(range(256)), "a.csv", "a.csv: "),
    ],
)
def test_unreadable_files(read, content, path, message):
    with pytest.raises(InputError, match=message):
        read(content, path)


def test_duplicate_id_error_names_the_remedies(read):
    text = "Patient ID,x\na,1\nb,2\na,3\n"
    for settings in ({"id": "patient id"}, {}):
        with pytest.raises(InputError, match=r"'a' is in rows 2 and 4.*`cluster`.*`id` and `time`"):
            read(text, **settings)
    assert len(read(text, independent_rows=True).subjects) == 3
    assert len(read(text, id="patient id", time="x").subjects) == 2


def test_rows_without_id_or_time_are_counted(read):
    table = read("id,t,x\na,1,1\n,2,2\nb,NA,3\nb,,4\nb,2,5\n", id="id", time="t")
    assert table.dropped == {"no id": 1, "no t": 2}
    assert list(table.get_column("x").values) == [1, 5]


def test_repeated_label_is_not_a_footer(read):
    assert read("grade,x\nAverage,1\nGood,2\nAverage,3\n").dropped == {}


def test_case_variant_ids_raise_input_error(read):
    text = "id,t\nP1,1\np1,2\n"
    with pytest.raises(InputError, match="'P1', 'p1' differ only in letter case"):
        read(text, id="id", time="t")
    assert len(read(text, id="id", time="t", match_case=True).subjects) == 2


def test_merged_cells_fill_each_row(read):
    frame = pd.DataFrame({"id": list("aabbb"), "t": [1, 2, 1, 2, 3], "x": range(5)})
    frame.set_index(["id", "t"]).to_excel(book := io.BytesIO(), merge_cells=True)
    table = read(book.getvalue(), "a.xlsx", id="id", time="t")
    assert list(table.subjects[table.subject_of_row]) == list(frame["id"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1\n,2\nb,1\n,2\n", "2 of 4 rows have no id"),
        ("7,1\n1.23457E+15,1\n1.23457E+15,2\n", "row 3 has .* a spreadsheet has rounded"),
    ],
)
def test_missing_or_rounded_visit_ids_raise_input_error(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(f"id,t\n{rows}", id="id", time="t")


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("windows-1252", ("männlich", "weiblich")),
        ("windows-1251", ("да", "нет")),
        ("gbk", ("女", "男")),
    ],
)
def test_code_page_requires_encoding(read, encoding, labels):
    content = join_lines("n,x", *(f"1,{label}" for label in labels)).encode(encoding)
    with pytest.raises(InputError, match=r"'x': row [23] has .* not utf-8 text.*`encoding`"):
        read(content).get_column("x")
    table = read(content, encoding=encoding)
    assert (table.get_column("x").levels, table.encoding) == (labels, encoding)


def test_encodings(read):
    for content in (CSV, CSV.encode("utf-8-sig")):
        assert_clean(read(content, id="id", encoding="utf-8-sig"))
    assert read(CSV).encoding == "utf-8"
    assert read(CSV.encode("utf-16")).encoding == "utf-16le"


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("index", [0, 1, 3])
@pytest.mark.parametrize("quoted", [(30,), (30, 31), (30, 70), (5, 98)])
def test_unbalanced_quote_raises_input_error(read, separator, index, quoted):
    rows = [[f"P{i}", "ok", f"{i / 7:.2f}", "fine"] for i in range(100)]
    for row in quoted:
        rows[row][index] = f'"{rows[row][index]}'
    with pytest.raises(InputError, match=f"row {quoted[0] + 2} opens a quote"):
        read(join_lines(*(separator.join(row) for row in [["id", "a", "x", "note"], *rows])))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("last", [0, 1])
def test_unbalanced_quote_before_last_row_raises_input_error(read, ending, last):
    with pytest.raises(InputError, match="row 3 opens a quote"):
        read(ending.join(["n,x,note", "1,1,ok", '2,2,"ill', "3,3,ok"]) + ending * last)


def test_quoted_cell_may_span_lines(read):
    table = read('n,note\n1,"tired,\nthen, later, dizzy"\n2,"1 High St\nTown, County"\n3,ok\n')
    assert list(table.get_column("n").values) == [1, 2, 3]


def test_tab_separator_takes_precedence_over_commas(read):
    table = read("a,b,c\t2020\n" + "".join(f"A,PC,{i}\t{i}.5\n" for i in range(30)), "a.tsv")
    assert (list(table.names), table.get_column("2020").values[-1]) == (["a,b,c", "2020"], 29.5)


ANSWERS = [f"R{i},{'yes' if i % 2 else 'no'},{'ab'[i % 3 % 2]},{20 + i}" for i in range(30)]


@pytest.mark.parametrize(
    "extra", [["Who,Cycle?,Area?,Age?"], ["Who,Cycle?,Area?,Age?", "{id},{1},{2},{3}"], [",,km,yr"]]
)
def test_rows_of_labels_or_units(read, extra):
    text, first = join_lines("key,q1,q2,q3", *extra, *ANSWERS), 2 + len(extra)
    pd.read_csv(io.StringIO(text)).to_excel(book := io.BytesIO(), index=False)
    for file in ((text,), (book.getvalue(), "a.xlsx")):
        with pytest.raises(InputError, match=f"Set `first_data_row: {first}`"):
            read(*file)
        table = read(*file, first_data_row=first)
        assert (table.get_column("q1").levels, table.rows[0]) == (("no", "yes"), first)
        assert list(table.get_column("q3").values) == list(range(20, 50))
        assert len(read(*file, first_data_row=2).rows) == 30 + len(extra)


def test_first_data_row_must_follow_header(read):
    with pytest.raises(InputError, match="is 1, but the header is row 1"):
        read(CSV, first_data_row=1)


def test_ids_saved_as_floats_are_whole_numbers(read):
    table = read("id,x\n83000.0,1\n1e+05,2\n007,3\n7.00,4\n1.2345678901e+10,5\n", id="id")
    assert list(table.subjects) == ["007", "100000", "12345678901", "7", "83000"]
    assert list(read("id,x\n1.0,1\n1.1,2\n1.10,3\n", id="id").subjects) == ["1.0", "1.1", "1.10"]


def test_numeric_missing_marker_does_not_apply_to_ids(read):
    table = read("id,x\n8,9\n9,1\n", id="id", missing=["9"])
    assert (list(table.subjects), table.dropped) == (["8", "9"], {})


def test_lines_longer_than_the_csv_field_limit(read):
    names = [f"gene_{i:05}" for i in range(15_000)]
    table = read(join_lines(",".join(names), ",".join(["0.123456789"] * len(names))))
    assert list(table.names) == names


def test_undecodable_bytes_matter_only_in_used_columns(read):
    content = "town,°C,rain\nLyon,13.1,92\nNîmes,21.6,22\n".encode("windows-1252")
    table = read(content)
    assert list(table.get_column("rain").values) == [92, 22]
    with pytest.raises(InputError, match=r"column 'town': row 3 has 'N\ufffdmes'.*`encoding`"):
        table.get_column("town")
    for name in ("°C", "?C", "*C"):
        with pytest.raises(InputError, match="`encoding`"):
            table.get_column(name)
    with pytest.raises(InputError, match=r"column 'town'.*`encoding`"):
        read(content, id="town")
    assert list(read(content, encoding="windows-1252").get_column("°C").values) == [13.1, 21.6]


def test_valid_replacement_character_is_text(read):
    assert read("n,x\n1,a\ufffd\n").get_column("x").levels == ("a\ufffd",)


@pytest.mark.parametrize(
    "comments",
    [
        ["#Subject,Study group,Dose in mg", "#STRING,STRING,NUMBER", "#1,1,1"],
        ["# exported, with commas, twice", "", "# by the lab"],
        ["# a; b; c; d"] * 30,
    ],
)
def test_comment_rows_above_the_header(read, comments):
    assert_clean(read(join_lines(*comments, HEADER, *ROWS), id="id"))


def test_header_may_start_with_a_hash(read):
    assert list(read("#chrom,pos\nchr1,15\nchr2,20\n").names) == ["#chrom", "pos"]
    assert len(read("#key,arm\nab,left\ncd,right\nef,left\n").rows) == 3


def test_header_row_beyond_the_searched_rows(read):
    assert_clean(read(join_lines(*["a note"] * 300, HEADER, *ROWS), id="id", header_row=301))
