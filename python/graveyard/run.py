"""A run directory: its forecasts, tables, report and charts."""

from __future__ import annotations

import html
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graveyard import frames
from graveyard.engine import find_executable, run_engine
from graveyard.errors import InputError
from graveyard.progress import EventDisplay

if TYPE_CHECKING:
    import pyarrow

Names = str | Iterable[str] | None
Numbers = str | int | Iterable[int] | None


@dataclass(frozen=True, repr=False)
class Chart:
    """A figure as SVG text. A notebook displays it."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


class Run:
    """The results in `directory`. Its frames are of the library `backend`.

    `counts` has the numbers of forecasts that the backtest `planned`, `reused` and `computed`, and
    of those that `failed` or were `skipped`. It is empty for a run from `open_run`.
    """

    def __init__(
        self, directory: Path, backend: frames.Backend | None, counts: Mapping[str, int]
    ) -> None:
        self.directory = directory
        self.backend = backend or frames.find_default_backend()
        self.counts = dict(counts)

    def load_forecasts(self) -> Any:
        """Return the backtest's forecasts: one for each series, model, origin and horizon."""
        import pyarrow.parquet

        table = pyarrow.parquet.ParquetFile(self._get_forecast_path()).read()
        return frames.convert_table(table, self.backend)

    def load_table(self, name: str) -> Any:
        """Return a table of the analysis, such as `leaderboard`. It analyses the run if needed."""
        self._ensure_analysis()
        paths = {path.stem: path for path in (self.directory / "tables").glob("*.csv")}
        if name not in paths:
            raise InputError(f"unknown table `{name}`", f"valid names: {', '.join(sorted(paths))}")
        return frames.convert_table(frames.read_csv(paths[name]), self.backend)

    def write_report(
        self,
        *,
        benchmark: str | None = None,
        loss: str | None = None,
        first_target: str | None = None,
        last_target: str | None = None,
        leave_out: str | None = None,
        levels: Numbers = None,
    ) -> Path:
        """Analyse the run with these flags of `graveyard analyse`, and return its report's path."""
        flags = {"benchmark": benchmark, "loss": loss, "from": first_target, "to": last_target}
        self._run_command("analyse", flags | {"leave-out": leave_out, "levels": levels})
        return self.directory / "report.html"

    def make_forecast(
        self,
        *,
        models: Names = None,
        series: Names = None,
        horizons: Numbers = None,
        levels: Numbers = None,
        allow_programs: bool = False,
    ) -> Any:
        """Forecast from the end of the data, with intervals. The default model is the best one."""
        flags = {"models": models, "series": series, "horizons": horizons, "levels": levels}
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "forecast.csv"
            switches = {"allow-programs": allow_programs, "no-report": True}
            self._run_command("forecast", flags | switches | {"out": str(path)})
            return frames.convert_table(frames.read_csv(path, self._get_time_type()), self.backend)

    def plot_forecast(
        self,
        series: str | None = None,
        *,
        model: str | None = None,
        horizons: Numbers = None,
        levels: Numbers = None,
    ) -> Chart:
        """Forecast `series`, or else every series, and return the fan chart of the first."""
        flags = {"models": model, "series": series, "horizons": horizons, "levels": levels}
        self._run_command("forecast", flags)
        return Chart((self.directory / "figures/forecast.svg").read_text(encoding="utf-8"))

    def __repr__(self) -> str:
        return f"Run({str(self.directory)!r})"

    def __str__(self) -> str:
        """The leaderboard as a Markdown table."""
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "leaderboard.md"
            self._run_command("export", {"table": "leaderboard", "out": str(path)})
            return path.read_text(encoding="utf-8")

    def _repr_html_(self) -> str:
        self._ensure_analysis()
        report = html.escape((self.directory / "report.html").read_text(encoding="utf-8"))
        return (
            f"{self._format_leaderboard_html()}<details open><summary>Report</summary>"
            f'<iframe title="Report" srcdoc="{report}" sandbox="allow-scripts" '
            'style="width: 100%; height: 640px; border: 0"></iframe></details>'
        )

    def _format_leaderboard_html(self) -> str:
        def format_row(line: str, tag: str) -> str:
            # In Markdown, a backslash escapes every character that is special, including `|`.
            cells = [re.sub(r"\\(.)", r"\1", cell) for cell in line[2:-2].split(" | ")]
            return f"<tr>{''.join(f'<{tag}>{html.escape(it)}</{tag}>' for it in cells)}</tr>"

        header, _, *rows = str(self).rstrip("\n").split("\n")
        body = "".join(format_row(row, "td") for row in rows)
        return f"<table><thead>{format_row(header, 'th')}</thead><tbody>{body}</tbody></table>"

    def _get_forecast_path(self) -> Path:
        path = self.directory / "forecasts.parquet"
        if not path.exists():
            raise InputError(
                f"{self.directory} is unfinished", "run the backtest again to resume it"
            )
        return path

    def _get_time_type(self) -> pyarrow.DataType:
        import pyarrow.parquet

        return pyarrow.parquet.read_schema(self.directory / "future.parquet").field("origin").type

    def _ensure_analysis(self) -> None:
        self._run_command("analyse", {"missing": True})

    def _run_command(self, name: str, flags: Mapping[str, Any]) -> None:
        arguments = [format_flag(*flag) for flag in flags.items() if flag[1] is not None]
        command = [find_executable(), name, str(self.directory), *filter(None, arguments)]
        run_engine(command, EventDisplay(is_verbose=False).handle_event)


def format_flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else ""
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    return f"--{name}={','.join(map(str, value)) if is_list else value}"


def open_run(directory: str | os.PathLike[str], backend: frames.Backend | None = None) -> Run:
    """Open a run directory. `backend` defaults to the first that is installed."""
    path = Path(directory).absolute()
    run_engine([find_executable(), "status", str(path), "--directory"])
    return Run(path, backend, {})
