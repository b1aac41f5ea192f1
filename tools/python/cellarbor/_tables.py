"""The program's tables, as data frames."""

import csv
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

# In a table, text that a spreadsheet would run has a quote before it.
_GUARDED = "(?=[=+\\-@'\t\r])"
# Names may look like numbers, and must stay as they are.
_NAMES = re.compile(r"(^|_)(batch|label|node|parent|name|gene|symbol|file|cluster|sample)(_[ab])?$")


def read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep="\t", dtype=object, na_filter=False)
    for name in table.columns:
        table[name] = table[name].str.replace(f"^'{_GUARDED}", "", regex=True)
        if table[name].any() and not _NAMES.search(name):
            with suppress(ValueError):
                table[name] = pd.to_numeric(table[name])
    return table


def _field(value: object) -> object:
    if isinstance(value, str):
        return re.sub(f"^{_GUARDED}", "'", value)
    return "" if pd.isna(value) else value


def write_table(table: pd.DataFrame, path: Path) -> None:
    """An index of names, such as those of cells, becomes the first column."""
    if not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(allow_duplicates=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = (table.columns, *table.itertuples(index=False))
        csv.writer(file, delimiter="\t").writerows(map(_field, row) for row in rows)
