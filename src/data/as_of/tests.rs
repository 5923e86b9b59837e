use itertools::{Itertools, iproduct};
use rand::RngExt;

use super::*;
use crate::data::{
    Column, Dataset, Frequency, KeyHasher, Period, PeriodSpan, Series, Transform, ValueStatus,
    Vintage,
};
use crate::numerics::random::create_rng;

static DEFAULT_GAP_RULE: GapRule =
    GapRule { missing: MissingValues::Skip, record_end: None, excluded: Vec::new() };

fn make_column(name: &str, values: Vec<f64>) -> Column {
    Column { name: name.into(), series: Series::new(0, values), ..Column::default() }
}

fn make_column_request<'a>(
    name: &'a str,
    transform: &'a Transform,
    publication_lag: usize,
) -> ColumnRequest<'a> {
    ColumnRequest { name, aliases: &[], member: None, transform, publication_lag }
}

fn make_series_request(column: ColumnRequest<'_>) -> SeriesRequest<'_> {
    SeriesRequest {
        id: column.name,
        column,
        sample: PeriodSpan::default(),
        gaps: &DEFAULT_GAP_RULE,
        target: Target::Value,
        window_length: None,
        uses_latest_vintage: false,
    }
}

/// Vintages released in months 5, 6 and 8. Each ends two periods before its release, and all of
/// its values equal its release month.
fn make_vintage_dataset() -> Dataset {
    let vintages = [5, 6, 8].map(|release_month| {
        let values = vec![f64::from(release_month); release_month as usize - 1];
        Vintage { release_month, columns: vec![make_column("y", values)] }
    });
    Dataset::from_vintages(Frequency::Monthly, String::new(), vintages.into())
}

#[test]
fn origin_sees_the_vintage_released_in_the_next_period() {
    let (dataset, transform) = (make_vintage_dataset(), Transform::default());
    let request = make_series_request(make_column_request("y", &transform, 0));
    let series = AsOfSeries::load(request, &ColumnIndex::new(&dataset)).unwrap();
    let get_values =
        |origin| series.get_window(WindowRequest::from_origin(origin)).unwrap().values();
    assert_eq!([4, 5, 6, 7].map(get_values), [&[5.0; 4][..], &[6.0; 5], &[6.0; 5], &[8.0; 7]]);
    assert_eq!(
        [4, 5, 6, 7].map(|origin| series.has_snapshot_at(origin)),
        [true, true, false, true]
    );
    assert_eq!((series.get_latest_origin(), series.measure_ragged_edge(&[4, 5, 7])), (7, 1));
}

#[test]
fn actual_follows_the_selected_release_and_is_published_with_the_first() {
    let (dataset, transform) = (make_vintage_dataset(), Transform::default());
    let request = make_series_request(make_column_request("y", &transform, 0));
    let series = AsOfSeries::load(request, &ColumnIndex::new(&dataset)).unwrap();
    let selections = [Some(Actuals::Release(1)), Some(Actuals::Release(2)), None];
    assert_eq!(selections.map(|actuals| series.get_actual(3, 1, actuals)), [6.0, 8.0, 8.0]);
    assert!(series.get_actual(3, 1, Some(Actuals::Release(3))).is_nan());
    assert_eq!(series.find_first_publication(3, 1), Some((5, 6.0)));
    assert_eq!(series.find_first_publication(4, 1).map(|(origin, _)| origin), Some(7));
}

#[test]
fn window_in_a_gap_ends_at_the_last_observation() {
    let values = vec![1.0, f64::NAN, 3.0, f64::NAN, f64::NAN, 9.0];
    let dataset = Dataset::new(Frequency::Monthly, vec![make_column("y", values)], String::new());
    let transform = Transform::default();
    let request = make_series_request(make_column_request("y", &transform, 0));
    let series = AsOfSeries::load(request, &ColumnIndex::new(&dataset)).unwrap();
    let whole = series.get_window(WindowRequest::from_origin(5)).unwrap();
    for window in [series.get_window(WindowRequest::from_origin(4)), whole.truncate_to(4)] {
        let window = window.unwrap();
        assert_eq!((window.values(), window.get_shortfall()), (&[1.0, 2.0, 3.0][..], 2));
        assert!(window.raw_values()[1].is_nan());
    }
    assert!(whole.truncate_to(-1).is_none());
}

#[test]
fn unpublished_values_change_neither_history_nor_hash() {
    let (mut generator, transform) = (create_rng(13, 0), Transform::default());
    for (target_lag, predictor_lag, window_length, origin) in
        iproduct!(0..3, 0..3, [None, Some(30)], [35, 60, 69])
    {
        let mut draw_values = || {
            let draws = (0..70).map(|_| generator.random_range(0.0..1.0));
            draws.map(|draw| if draw < 0.2 { f64::NAN } else { draw }).collect_vec()
        };
        let (target_values, predictor_values) = (draw_values(), draw_values());
        // Adds `shift` to every value that is not published at the origin.
        let observe = |shift: f64| {
            let make_shifted = |name, values: &[f64], lag: usize| {
                let mut values = values.to_vec();
                values[origin + 1 - lag..].iter_mut().for_each(|value| *value += shift);
                make_column(name, values)
            };
            let columns = vec![
                make_shifted("y", &target_values, target_lag),
                make_shifted("x", &predictor_values, predictor_lag),
            ];
            let dataset = Dataset::new(Frequency::Monthly, columns, String::new());
            let (columns, origin) = (ColumnIndex::new(&dataset), origin as Period);
            let request = make_series_request(make_column_request("y", &transform, target_lag));
            let series =
                AsOfSeries::load(SeriesRequest { window_length, ..request }, &columns).unwrap();
            let column = make_column_request("x", &transform, predictor_lag);
            let requests = vec![PredictorRequest {
                name: "x",
                lag_count: 1,
                column,
                known_horizons: &[],
                is_zero_filled: false,
            }];
            let set = PredictorSet::load(requests, &columns, &series, Some(origin), 1).unwrap();
            let window = series.get_window(WindowRequest::from_origin(origin)).unwrap();
            let predictors = PredictorSelection {
                set: &set,
                horizon: 1,
                shortfall: 0,
                includes_future: true,
                includes_statuses: true,
            };
            let mut hasher = KeyHasher::default();
            window.write_hash(predictors, &mut hasher);
            (format!("{:?}", window.build_history(Some(predictors))), hasher.finish())
        };
        assert_eq!(observe(0.0), observe(5.0), "lags {target_lag} and {predictor_lag}");
    }
}

#[test]
fn shock_replaces_the_training_scale_only_among_several_series() {
    let transform = Transform::default();
    for (training_step, has_several_series, expected) in
        [(1.0, true, 100.0), (1.0, false, 1.0), (0.0, false, 100.0)]
    {
        let values = vec![0.0, training_step, 0.0, 100.0, 0.0];
        let dataset =
            Dataset::new(Frequency::Monthly, vec![make_column("y", values)], String::new());
        let request = make_series_request(make_column_request("y", &transform, 0));
        let series = AsOfSeries::load(request, &ColumnIndex::new(&dataset)).unwrap();
        let rule =
            ScaleRule { lag: 1, allows_rescaling: true, has_several_series, longest_horizon: 1 };
        let scale = ScaleEstimator { series: &series, origins: &[2, 3], rule }.compute_scale();
        assert_eq!(scale, Some(expected), "{training_step} {has_several_series}");
    }
}

#[test]
fn filled_values_and_statuses_depend_on_no_value_after_the_origin() {
    let mut generator = create_rng(17, 0);
    let transforms = ["level", "log_diff", "diff2", "mom_pct", "yoy_pct", "growth_diff"];
    let rules = [MissingValues::Skip, MissingValues::Zero].map(|missing| GapRule {
        missing,
        record_end: (missing == MissingValues::Zero).then_some(59),
        excluded: vec![PeriodSpan { from: Some(28), to: Some(31) }],
    });
    for (name, gaps, target) in iproduct!(transforms, &rules, [Target::Value, Target::Change]) {
        let transform: Transform = name.parse().unwrap();
        if name == "log_diff" && gaps.missing == MissingValues::Zero {
            continue;
        }
        let draws = (0..60).map(|_| generator.random_range(0.0..1.0));
        let values = draws.map(|draw| if draw < 0.25 { f64::NAN } else { draw }).collect_vec();
        let observe = |values: &[f64], origin: usize| {
            let columns = vec![make_column("y", values.to_vec()), make_column("z", vec![1.0; 60])];
            let dataset = Dataset::new(Frequency::Monthly, columns, String::new());
            let request = make_series_request(make_column_request("y", &transform, 0));
            let request = SeriesRequest { gaps, target, ..request };
            let series = AsOfSeries::load(request, &ColumnIndex::new(&dataset)).unwrap();
            let window = series.get_window(WindowRequest::from_origin(origin as Period));
            format!("{:?}", window.map(|window| window.build_history(None)))
        };
        for origin in 0..60 {
            let expected = observe(&values[..=origin], origin);
            assert_eq!(observe(&values, origin), expected, "{name} {target:?} at {origin}");
        }
    }
}

#[test]
fn change_across_a_gap_is_apportioned_once_the_next_level_is_observed() {
    let values = vec![1.0, 2.0, f64::NAN, f64::NAN, 11.0];
    let dataset = Dataset::new(Frequency::Monthly, vec![make_column("y", values)], String::new());
    let (columns, transform) = (ColumnIndex::new(&dataset), "diff".parse().unwrap());
    let request = make_series_request(make_column_request("y", &transform, 0));
    let request = SeriesRequest { target: Target::Average, ..request };
    let series = AsOfSeries::load(request, &columns).unwrap();
    let get_history =
        |origin| series.get_window(WindowRequest::from_origin(origin)).unwrap().build_history(None);
    assert_eq!((get_history(3).values, get_history(3).statuses), (&[1.0][..], None));
    assert_eq!(get_history(4).values, [1.0, 3.0, 3.0, 3.0]);
    assert_eq!(get_history(4).statuses.unwrap()[1..], [ValueStatus::Apportioned; 3]);
    assert_eq!((series.get_actual(0, 4, None), series.get_actual(1, 3, None)), (2.5, 3.0));
    assert!(series.get_actual(1, 2, None).is_nan() && series.get_actual(2, 2, None).is_nan());

    let gaps = GapRule::create_interpolating();
    let series = AsOfSeries::load(SeriesRequest { gaps: &gaps, ..request }, &columns).unwrap();
    assert_eq!(series.get_window(WindowRequest::from_origin(4)).unwrap().values(), [1.0]);
    assert!(series.get_actual(0, 4, None).is_nan());
}
