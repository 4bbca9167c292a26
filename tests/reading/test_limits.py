"""Tiny files that would fill the memory, read under caps on memory and processor time."""

import json
import subprocess
import sys
import zipfile

import duckdb
import openpyxl

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import nextpick
def outcome(path):
    try:
        return repr(nextpick.read(path))
    except nextpick.NextpickError as error:
        return str(error)
with nextpick.threads(2):
    print(json.dumps({path: outcome(path) for path in sys.argv[1:]}))
"""
REPEATED_CELL = (
    '<table:table table:name="a"><table:table-row table:number-rows-repeated="1000000">'
    '<table:table-cell table:number-columns-repeated="90" office:value-type="float" '
    'office:value="1"/></table:table-row></table:table>'
)


def test_small_files_cannot_exhaust_the_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for corner in "XFD1048576", "CA1048576", "A1:XFD1048576":
        book = openpyxl.Workbook()
        book.active.append(["user", "item"])
        book.active.append(["ada", "mug"])
        if ":" in corner:
            book.active.merged_cells.add(corner.replace("A1", "B2"))
        else:
            book.active[corner] = 1
        book.save(f"{corner[:2]}.xlsx")
    with zipfile.ZipFile("repeats.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("content.xml", REPEATED_CELL)
    duckdb.sql("copy (select 1 as user, 2 as item from range(5000000)) to 'part.parquet'")
    (tmp_path / "equal").mkdir()
    for number in range(200):  # a billion rows
        (tmp_path / f"equal/{number}.parquet").symlink_to(tmp_path / "part.parquet")
    duckdb.sql(
        "copy (select 1 as user, array_to_string(range(20000), '|') as items from range(50000)) "
        "to 'lists.parquet' (compression zstd, string_dictionary_page_size_limit 1000000)"
    )
    keys = (json.dumps({f"k{n % 1990}": 1}) for n in range(100_000))
    (tmp_path / "keys.json").write_text("\n".join(keys))
    header = ",".join(f"f{n}" for n in range(1997))
    lines = (
        f"u{n},i{n % 7}," + ",".join(f"x{(n + c) % 5}" for c in range(1997)) for n in range(30)
    )
    (tmp_path / "wide.csv").write_text("\n".join([f"user,item,{header}", *lines]))

    expected = {
        "XF.xlsx": "row 1,048,576 and column 16,384",
        "CA.xlsx": "row 1,048,576 and column 79",
        "A1.xlsx": "1 user, 1 item",
        "repeats.ods": "90,000,000 cells",
        "equal": "2,000,000,000 cells",
        "lists.parquet": "repeat a long list",
        "keys.json": "share few keys",
        "wide.csv": "30 users, 7 items",
    }
    ran = subprocess.run([sys.executable, "-c", CAPPED, *expected], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    for name, outcome in json.loads(ran.stdout).items():
        assert expected[name] in outcome
