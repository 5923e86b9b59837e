"""Converts between the caller's data frames and the engine's Parquet and CSV files."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from graveyard.errors import InputError

if TYPE_CHECKING:
    import pyarrow

Backend = Literal["pandas", "polars", "pyarrow"]

# These hold names, which may look like numbers.
NAME_COLUMNS = ("series", "model", "benchmark", "best_model", "category", "title", "detail")


def find_default_backend() -> Backend:
    candidates: tuple[Backend, ...] = ("pandas", "polars")
    return next((name for name in candidates if importlib.util.find_spec(name)), "pyarrow")


def write_frame(data: Any, path: Path) -> Backend:
    """Write a frame or a pandas series as Parquet, and return the library to answer in."""
    import narwhals
    import pyarrow
    import pyarrow.parquet

    if narwhals.dependencies.is_pandas_series(data):
        data = data.to_frame("value" if data.name is None else data.name)
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(f"`data` must be a data frame or a path; got {type(data).__name__}")
    try:
        if frame.implementation.is_pandas():
            table = convert_from_pandas(frame.to_native())
        else:
            table = frame.to_arrow()
        pyarrow.parquet.write_table(table, path, compression="none")
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"cannot convert `data` to Parquet: {error}") from error
    if frame.implementation.is_pandas_like():
        return "pandas"
    return "polars" if frame.implementation.is_polars() else "pyarrow"


def convert_from_pandas(frame: Any) -> pyarrow.Table:
    import pandas
    import pyarrow

    # Parquet has one name for a column, so the levels of a pivoted frame are joined.
    labels = [label if isinstance(label, tuple) else (label,) for label in frame.columns]
    frame = frame.set_axis([" ".join(map(str, label)).strip() for label in labels], axis="columns")
    # Only the default index is dropped: a range such as 1990 to 2020 is the time column.
    is_default = frame.index.names == [None] and frame.index.equals(pandas.RangeIndex(len(frame)))
    return pyarrow.Table.from_pandas(frame, preserve_index=not is_default)


def read_csv(path: Path, time_type: pyarrow.DataType | None = None) -> pyarrow.Table:
    """Read one of the engine's tables. `time_type` is the type of `origin` and `target`."""
    import pyarrow
    import pyarrow.compute
    import pyarrow.csv

    column_types = dict.fromkeys(NAME_COLUMNS, pyarrow.string())
    if time_type is not None:
        column_types |= {"origin": time_type, "target": time_type}
    table = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=column_types, null_values=[""], strings_can_be_null=True
        ),
    )
    for index, field in enumerate(table.schema):
        if field.type == pyarrow.string():
            # The engine puts an apostrophe before text that a spreadsheet would evaluate.
            column = pyarrow.compute.replace_substring_regex(
                table[index], "^'", "", max_replacements=1
            )
            table = table.set_column(index, field, column)
        elif field.type == pyarrow.null():
            table = table.set_column(index, field.name, table[index].cast(pyarrow.float64()))
    return table


def convert_table(table: pyarrow.Table, backend: Backend) -> Any:
    import narwhals

    if backend == "pandas":
        return table.to_pandas(date_as_object=False)
    return narwhals.from_arrow(table, backend=backend).to_native()
