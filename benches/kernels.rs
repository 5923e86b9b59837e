//! One fit of each model to a short and a long series: `cargo bench --bench kernels`.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion};
use graveyard::data::{ColumnIndex, Frequency, History, Lead};
use graveyard::models::{Catalogue, Context, Training};
use graveyard::study::{Overrides, Source};

const KINDS: [&str; 8] =
    ["autoreg", "arima", "ets", "elastic_net", "random_forest", "gbm", "lstm", "nbeats"];

fn main() -> graveyard::Result<()> {
    let catalogue = Catalogue::default();
    let (_, data) = Source::find("graveyard")?.load(&Overrides::default(), &catalogue)?;
    let hours = &ColumnIndex::new(&data).get_column("CES0600000007", None).unwrap().series;
    let (context, leads) =
        (Context::new(Frequency::Monthly, 12), [1, 3, 6, 12].map(Lead::from_step));
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for kind in KINDS {
        let model = catalogue.get_kind(kind)?.build(&Default::default(), &context)?;
        for length in [120, 780] {
            let training =
                Training::from_history(History::from_values(&hours.values()[..length]), &leads, 0);
            criterion.bench_with_input(
                BenchmarkId::new(kind, length),
                &training,
                |bench, training| {
                    bench.iter(|| {
                        black_box(model.fit(training)?.forecast(training.history(), &leads))
                    });
                },
            );
        }
    }
    criterion.final_summary();
    Ok(())
}
