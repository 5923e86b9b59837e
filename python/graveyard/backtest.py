"""`run_backtest`: passes a study and its data to the engine."""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graveyard import frames
from graveyard.cluster import DEFAULT_SHARD_COUNT, run_shards
from graveyard.engine import Event, find_executable, run_engine
from graveyard.errors import GraveyardError, InputError
from graveyard.function_model import PythonModel
from graveyard.progress import EventDisplay
from graveyard.run import Run

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_DIRECTORY = "artifacts/runs/frame"


def run_backtest(
    frame: Any = None,
    /,
    *,
    models: Iterable[str | Mapping[str, Any] | PythonModel] | None = None,
    horizons: Iterable[int | str] | int | str | None = None,
    origins: int | Mapping[str, Any] | None = None,
    transform: str | None = None,
    output_directory: str | os.PathLike[str] = DEFAULT_DIRECTORY,
    jobs: int | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Run or resume a backtest, and return its run.

    Args:
        frame: A pandas or Polars frame, an Arrow table, or the path of a data file.
        models: Names, dictionaries of settings, and Python models.
        horizons: The periods ahead, as in `[1, 3]`, `range(1, 29)` or `"1..28"`.
        origins: The number of latest origins, or the study's `origins` table.
        transform: The transform of every series, such as `"log"`.
        output_directory: The run directory. Fits that it already holds are reused.
        jobs: The number of threads. The default is one for each core.
        scheduler: The address or client of a Dask cluster that shares this file system.
        progress: Whether to show the engine's messages and a progress bar.
        settings: Any other key of a study file, such as `benchmark` or `data={"missing": "zero"}`.

    Raises:
        InputError: If the study or the data is invalid.
        EngineError: If the engine fails, or every fit of a model does.
        KeyboardInterrupt: After the finished fits are saved. The same call then resumes.
    """
    directory = Path(output_directory).absolute()
    study: dict[str, Any] = settings | {
        "models": [models] if isinstance(models, (str, Mapping, PythonModel)) else models,
        "horizons": horizons,
        "origins": origins
        if origins is None or isinstance(origins, Mapping)
        else {"last": origins},
    }
    if transform is not None:
        study["data"] = {**study.get("data", {}), "transform": transform}
    study_json = encode_study(study)
    command = [find_executable(), "backtest", "-", f"--out={directory}", "--json"]
    backend, counts = None, {}
    with contextlib.ExitStack() as stack:
        if isinstance(frame, (str, os.PathLike)):
            command.append(f"--data={os.fspath(frame)}")
        elif frame is not None:
            # It is beside the run directory, so that a cluster's workers can read it.
            directory.parent.mkdir(parents=True, exist_ok=True)
            staging = tempfile.TemporaryDirectory(prefix=".graveyard-", dir=directory.parent)
            data_path = Path(stack.enter_context(staging)) / f"{directory.name}.parquet"
            stack.enter_context(rename_in_errors(data_path))
            backend = frames.write_frame(frame, data_path)
            command.append(f"--data={data_path}")
        display = stack.enter_context(contextlib.closing(EventDisplay(progress)))
        if scheduler is not None:
            run_on_cluster(scheduler, command, study_json, display)

        def handle_event(event: Event) -> None:
            display.handle_event(event)
            if event["event"] == "finished":
                counts.update({key: it for key, it in event.items() if isinstance(it, int)})

        run_engine(command + ([] if jobs is None else [f"--jobs={jobs}"]), handle_event, study_json)
    return Run(directory, backend, counts)


@contextlib.contextmanager
def rename_in_errors(data_path: Path) -> Iterator[None]:
    """Replace the temporary `data_path`, which means nothing to the caller, in error messages."""
    try:
        yield
    except GraveyardError as error:
        raise type(error)(error.message.replace(str(data_path), "the frame"), error.help) from None


def run_on_cluster(
    scheduler: Any, command: list[str], study_json: str, display: EventDisplay
) -> None:
    """Compute the fits as shards, which the unsharded backtest then gathers."""
    from distributed import Client

    # Validates the study once, instead of failing in every attempt of every shard.
    run_engine([*command, "--dry-run"], standard_input=study_json)
    with contextlib.ExitStack() as stack:
        if isinstance(scheduler, str):
            scheduler = stack.enter_context(Client(scheduler, set_as_default=False))
        for completed_count, error in enumerate(run_shards(scheduler, command, study_json), 1):
            if error is not None:
                display.handle_event(
                    {"event": "message", "text": f"Warning: a shard failed: {error}"}
                )
            display.show_progress(completed_count, DEFAULT_SHARD_COUNT, "shards")
    display.close()


def encode_study(study: Mapping[str, Any]) -> str:
    try:
        return json.dumps(study, default=encode_value, allow_nan=False)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot pass the study to the engine: {error}") from error


def encode_value(value: Any) -> Any:
    """Convert a value that JSON lacks to one that it has."""
    if isinstance(value, PythonModel):
        return value.build_entry()
    if isinstance(value, datetime.datetime) and value.timetz() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    remedy = "wrap a model in `FunctionModel`, `SklearnModel` or `StatsForecastModel`"
    raise InputError(f"a setting cannot be a `{type(value).__name__}`", remedy)
