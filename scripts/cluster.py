"""Run a backtest as shards on a Dask cluster, then finish it on this machine.

    cluster.py [--scheduler ADDRESS] [--shards N] -- PROGRAM backtest STUDY --out RUN

The program, the study, the data and the run directory must have the same paths on every worker.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from distributed import Client, LocalCluster

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))
from graveyard.cluster import DEFAULT_RETRY_COUNT, DEFAULT_SHARD_COUNT, run_shards
from graveyard.engine import INTERRUPTED_EXIT_CODE

LOOPBACK = "127.0.0.1"


def exit_on_signals() -> None:
    """Raise SystemExit on a signal, so that the cluster closes. Ignored signals stay ignored."""
    for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, lambda *_: sys.exit(INTERRUPTED_EXIT_CODE))


def create_local_cluster(worker_count: int) -> LocalCluster:
    # By default Dask listens on every interface, and with `processes=False` it looks up an
    # external address.
    return LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        processes=True,
        protocol="tcp://",
        host=LOOPBACK,
        scheduler_port=0,
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", help="scheduler address (default: start a local cluster)")
    parser.add_argument("--workers", type=int, default=2, help="number of local workers")
    parser.add_argument("--shards", type=int, default=DEFAULT_SHARD_COUNT)
    parser.add_argument("--retries", type=int, default=DEFAULT_RETRY_COUNT)
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()

    # Validates the study once, instead of failing in every attempt of every shard.
    if exit_code := subprocess.call(
        [*args.command, "--dry-run", "--json"], stdout=subprocess.DEVNULL
    ):
        sys.exit(exit_code)
    exit_on_signals()
    with contextlib.ExitStack() as stack:
        scheduler = args.scheduler or stack.enter_context(create_local_cluster(args.workers))
        client = stack.enter_context(Client(scheduler))
        errors = run_shards(client, args.command, "", args.shards, args.retries)
        for completed_count, error in enumerate(errors, 1):
            outcome = error or "done"
            print(f"[{completed_count} of {args.shards} shards] {outcome}", file=sys.stderr)
    # An unsharded backtest computes any missing fits, and writes forecasts.parquet.
    os.execvp(args.command[0], args.command)


if __name__ == "__main__":
    main()
