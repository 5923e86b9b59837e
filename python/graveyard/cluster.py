"""Runs the shards of a backtest on a Dask cluster."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from graveyard import engine, errors

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_SHARD_COUNT = 16
DEFAULT_RETRY_COUNT = 3


def run_shards(
    client: Client,
    command: Sequence[str],
    standard_input: str = "",
    shard_count: int = DEFAULT_SHARD_COUNT,
    retry_count: int = DEFAULT_RETRY_COUNT,
) -> Iterator[BaseException | None]:
    """Run the backtest `command` as shards, and yield the exception of each one, or None.

    The executable, the data and the run directory must have the same paths on every worker.
    """
    import cloudpickle
    from distributed import as_completed

    def run_shard(shard: str) -> None:
        shard_command = [*command, "--shard", shard, "--jobs", "1"]
        run_engine(shard_command, standard_input=standard_input, working_directory=directory)

    # The closure and these modules travel by value, so the workers need not import this package.
    run_engine, directory = engine.run_engine, os.getcwd()
    for module in (engine, errors):
        cloudpickle.register_pickle_by_value(module)
    try:
        payload = cloudpickle.dumps(run_shard)
    finally:
        for module in (engine, errors):
            cloudpickle.unregister_pickle_by_value(module)
    # It is sent as bytes, because the scheduler would pickle it again by reference.
    futures = [
        client.submit(
            lambda pickled, shard: cloudpickle.loads(pickled)(shard),
            payload,
            f"{number}/{shard_count}",
            retries=retry_count,
            pure=False,
        )
        for number in range(1, shard_count + 1)
    ]
    for future in as_completed(futures, loop=client.loop):
        yield future.exception()
