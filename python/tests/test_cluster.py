import subprocess
import sys

import graveyard as gy
from distributed import LocalCluster


def test_shards_on_an_existing_cluster_give_the_local_forecasts(wide_frame):
    models = ["ets", gy.FunctionModel("own", lambda history, step_count: history[-step_count:])]
    study = {"models": models, "horizons": [1, 2], "origins": 4, "progress": False}
    expected = gy.run_backtest(wide_frame, output_directory="local", **study).load_forecasts()
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        # Unlike the workers of a LocalCluster, this one cannot import the package.
        flags = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --nthreads 2 --no-nanny".split()
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *flags]
        with subprocess.Popen(command) as worker:
            try:
                run = gy.run_backtest(wide_frame, scheduler=cluster.scheduler_address, **study)
            finally:
                worker.kill()
    assert run.counts["computed"] == 0
    assert run.load_forecasts().prediction.equals(expected.prediction)
