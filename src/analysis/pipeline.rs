//! The entry points of the analysis, which score forecasts and build and write the tables.

use std::path::Path;

use serde::Serialize;

use super::charted::ChartedForecasts;
use super::design::AnalysisDesign;
use super::inference::significance::test_horizons;
use super::options::Options;
use super::scoring::aggregates::ScoreAggregates;
use super::scoring::naive_rule::choose_rules;
use super::tables::journal::JournalTable;
use super::tables::leaderboard::Leaderboard;
use super::tables::naive_rule::NaiveRuleComparison;
use super::tables::writer::{NotApplicableRow, TableWriter};
use super::tables::{
    changes, clark_west, confidence_set, cost, counts, cumulative_loss, diebold_mariano, episode,
    features, intervals, leaderboard, level_errors, meta_model, overview, pooled, regimes, series,
    transforms, winners,
};
use crate::data::ColumnIndex;
use crate::store::{ForecastReader, Run, read_memory_measurements};
use crate::study::{Study, format_horizons};
use crate::{Error, Result};

/// The typed tables of an analysis, from which the report is rendered.
///
/// Tables with rows for every series hold only the sampled series here; their CSV files are
/// complete. A table that does not apply is empty.
#[derive(Serialize)]
pub struct AnalysisTables<'a> {
    /// The models in order of accuracy.
    #[serde(skip)]
    pub leaderboard: Leaderboard,
    pub(crate) options: Options,
    pub(crate) overview: overview::OverviewRow,
    pub(crate) not_applicable: Vec<NotApplicableRow>,
    #[serde(skip)]
    pub(crate) counts: Vec<counts::CountsRow<'a>>,
    #[serde(skip)]
    pub(crate) failures: Vec<counts::FailureRow<'a>>,
    #[serde(skip)]
    pub(crate) charted: ChartedForecasts,
    #[serde(flatten)]
    pub(crate) scores: ScoreTables<'a>,
}

/// The tables that need a scored forecast. Each field has the name of its CSV file.
#[derive(Default, Serialize)]
pub(crate) struct ScoreTables<'a> {
    horizons: Vec<leaderboard::HorizonRow<'a>>,
    pub(crate) diebold_mariano: Vec<diebold_mariano::DieboldMarianoRow<'a>>,
    pub(crate) verdicts: Vec<diebold_mariano::VerdictsRow<'a>>,
    test_size: Vec<diebold_mariano::TestSizeRow>,
    pub(crate) level_change: Vec<changes::LevelChangeRow<'a>>,
    pub(crate) level_change_forecasts: Vec<changes::LevelChangeForecastRow<'a>>,
    #[serde(skip)]
    pub(crate) level_errors: Vec<level_errors::LevelErrorRow<'a>>,
    pub(crate) series: Vec<series::SeriesRow<'a>>,
    pub(crate) graveyard: Vec<series::SeriesScoreRow<'a>>,
    transforms: Vec<transforms::TransformRow<'a>>,
    pub(crate) eta_squared: Vec<transforms::EtaSquaredRow>,
    winners: Vec<winners::WinnerRow<'a>>,
    pub(crate) family_shares: Vec<winners::FamilyShareRow>,
    features: Vec<features::FeaturesRow<'a>>,
    pub(crate) feature_separation: Vec<features::FeatureSeparationRow>,
    pub(crate) meta_model: Option<meta_model::MetaModelRow>,
    pub(crate) meta_importance: Vec<meta_model::MetaImportanceRow>,
    pub(crate) cost: Vec<cost::CostRow<'a>>,
    pub(crate) pooled_mae: Vec<pooled::PooledMaeRow>,
    pub(crate) largest_series: Vec<pooled::LargestSeriesRow<'a>>,
    pub(crate) confidence_set: Vec<confidence_set::ConfidenceSetRow<'a>>,
    pub(crate) nested_pairs: Vec<clark_west::NestedPairRow<'a>>,
    pub(crate) intervals: Vec<intervals::IntervalsRow<'a>>,
    distributions: Vec<intervals::DistributionsRow<'a>>,
    /// Only the rows over all horizons.
    pit: Vec<intervals::PitRow<'a>>,
    cumulative_loss: Vec<cumulative_loss::CumulativeLossRow<'a>>,
    pub(crate) episode: Vec<episode::EpisodeRow>,
    pub(crate) regimes: Vec<regimes::RegimeRow<'a>>,
    rebased: Vec<overview::RebasedRow<'a>>,
}

/// Ranks the models of `study`, without reading its data or writing a file.
///
/// The [crate documentation](crate) has an example.
///
/// # Errors
/// If `options` names an unknown benchmark or an invalid date, or `forecasts` cannot be read.
pub fn leaderboard(
    study: &Study,
    forecasts: &ForecastReader,
    options: &Options,
) -> Result<Leaderboard> {
    let design = AnalysisDesign::new(study, options)?;
    Ok(Leaderboard::new(&ScoreAggregates::compute(design, forecasts)?))
}

/// Computes the [`leaderboard()`] with the comparison against each series' best naive rule.
///
/// # Errors
/// As [`leaderboard()`], or if the run's data cannot be read.
pub fn summarise_run(
    run: &Run,
    forecasts: &ForecastReader,
    options: &Options,
) -> Result<Leaderboard> {
    let design = AnalysisDesign::new(&run.study, options)?;
    let aggregates = ScoreAggregates::compute(design, forecasts)?;
    let rules = choose_rules(&aggregates, &ColumnIndex::new(&run.load_data()?))?;
    let naive_rules = NaiveRuleComparison::new(&aggregates, &rules);
    Ok(Leaderboard { naive_rules, ..Leaderboard::new(&aggregates) })
}

/// Compares the models at each of `horizons`, which are among the study's.
///
/// # Errors
/// As [`leaderboard()`], or if no forecast is scored.
pub(crate) fn compare_by_horizon<'a>(
    study: &'a Study,
    forecasts: &ForecastReader,
    options: &Options,
    horizons: &[usize],
) -> Result<JournalTable<'a>> {
    let find_index = |horizon| {
        study.horizons.binary_search(horizon).map_err(|_| {
            Error::input(format!("the run has no horizon {horizon}"))
                .with_help(format!("its horizons are {}", format_horizons(&study.horizons)))
        })
    };
    let horizon_indices: Vec<_> = horizons.iter().map(find_index).collect::<Result<_>>()?;
    let aggregates = ScoreAggregates::compute(AnalysisDesign::new(study, options)?, forecasts)?;
    if aggregates.series.is_empty() {
        return Err(Error::input("the run has no scored forecast for the dates chosen"));
    }
    Ok(JournalTable::new(&aggregates, &horizon_indices))
}

/// Computes every table of the analysis, and writes each as a CSV file in `output_directory`.
///
/// ```no_run
/// use graveyard::analysis::{Options, analyse_run};
/// use graveyard::backtest::stored_forecasts;
/// # fn analyse(run: &graveyard::store::Run) -> graveyard::Result<()> {
///
/// let options = Options { from: Some("2024".into()), ..Options::default() };
/// let tables = analyse_run(run, &stored_forecasts(run)?, &options, "tables".as_ref())?;
/// println!("{} forecasts were scored", tables.leaderboard.scored_count);
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// As [`summarise_run`], or if the dates in `options` exclude every forecast, or a table cannot be
/// written.
pub fn analyse_run<'a>(
    run: &'a Run,
    forecasts: &ForecastReader,
    options: &Options,
    output_directory: &Path,
) -> Result<AnalysisTables<'a>> {
    let design = AnalysisDesign::new(&run.study, options)?;
    let benchmark = Some(design.get_benchmark().name.to_owned());
    let options = Options { benchmark, loss: Some(design.loss), ..options.clone() };
    let aggregates = ScoreAggregates::compute_with_tests(design, forecasts)?;
    let status_counts = aggregates.totals.sum_status_counts();
    if status_counts.outside_span == status_counts.planned {
        return Err(Error::input("the run has no forecast for the dates chosen")
            .with_help("`--from`, `--to` and `--leave-out` select forecasts by target date"));
    }
    let mut writer = TableWriter::new(output_directory);
    let mut leaderboard = Leaderboard::new(&aggregates);
    let (mut scores, charted) = (ScoreTables::default(), ChartedForecasts::read(run)?);
    if !aggregates.series.is_empty() {
        let inputs = ScoreInputs {
            run,
            forecasts,
            options: &options,
            aggregates: &aggregates,
            charted: &charted,
        };
        scores = write_score_tables(inputs, &mut leaderboard, &mut writer)?;
    }
    writer.stream_rows("overrides", options.find_overrides(&run.study))?;
    Ok(AnalysisTables {
        leaderboard,
        options: writer.write_row("options", options)?,
        overview: writer.write_row("overview", overview::build_row(&aggregates))?,
        counts: writer.write_rows("counts", counts::build_rows(&aggregates))?,
        failures: writer.write_rows("failures", counts::build_failure_rows(&aggregates))?,
        charted,
        scores,
        not_applicable: writer.write_not_applicable()?,
    })
}

struct ScoreInputs<'a, 'b> {
    run: &'a Run,
    forecasts: &'b ForecastReader<'b>,
    options: &'b Options,
    aggregates: &'b ScoreAggregates<'a>,
    charted: &'b ChartedForecasts,
}

/// The order of the calls to `check_applicable` is the row order of `not_applicable.csv`.
fn write_score_tables<'a>(
    ScoreInputs { run, forecasts, options, aggregates, charted }: ScoreInputs<'a, '_>,
    board: &mut Leaderboard,
    writer: &mut TableWriter<'_>,
) -> Result<ScoreTables<'a>> {
    let (design, data) = (&aggregates.design, run.load_data()?);
    let columns = ColumnIndex::new(&data);
    let rules = choose_rules(aggregates, &columns)?;
    let horizon_samples = aggregates.panel.build_horizon_samples(design);
    let horizon_tests = test_horizons(design, &horizon_samples);
    let sampled_ids: foldhash::HashSet<_> =
        aggregates.iter_sampled().map(|series| &*aggregates.get_spec(series).id).collect();
    let is_sampled = |id| sampled_ids.contains(id);
    let mut tables = ScoreTables::default();

    let levels = options.levels.clone().unwrap_or_default();
    let distribution_totals =
        intervals::DistributionTotals::compute(design, forecasts, &columns, levels.percents())?;
    distribution_totals.iter().for_each(|totals| totals.assign_scores(board));
    board.naive_rules = NaiveRuleComparison::new(aggregates, &rules);
    writer.stream_rows("leaderboard", &board.standings)?;
    writer.stream_rows("naive_rule", board.naive_rules.iter().flat_map(|it| &it.rows))?;
    writer.stream_rows("naive_rule_summary", &board.naive_rules)?;
    writer.stream_rows("seeds", leaderboard::build_seed_rows(aggregates))?;
    let rows = leaderboard::build_horizon_rows(aggregates, &horizon_tests);
    tables.horizons = writer.write_rows("horizons", rows)?;

    let mut verdicts = diebold_mariano::VerdictTotals::new(design);
    let rows = diebold_mariano::iter_rows(aggregates, &mut verdicts);
    if let Some(rows) = writer.check_applicable("diebold_mariano", rows) {
        tables.diebold_mariano =
            writer.stream_and_filter("diebold_mariano", rows, |row| is_sampled(row.series))?;
    }
    tables.verdicts = writer.write_rows("verdicts", verdicts.build_model_rows(design))?;
    tables.test_size = writer.write_rows("test_size", verdicts.build_size_rows(aggregates))?;

    let (error_rows, forecast_rows) = changes::build_rows(aggregates, forecasts, &columns)?;
    tables.level_change = writer.write_rows("level_change", error_rows)?;
    tables.level_change_forecasts = writer.write_rows("level_change_forecasts", forecast_rows)?;

    let rows =
        level_errors::build_rows(aggregates, board, &charted.forecasts, forecasts, &columns)?;
    tables.level_errors = writer.write_rows("level_errors", rows)?;

    let order = series::sort_by_improvement(aggregates);
    let rows = series::iter_rows(aggregates, &order, &rules);
    tables.series = writer.stream_and_filter("series", rows, |row| is_sampled(row.series))?;
    let rows = series::iter_score_rows(aggregates, &order);
    tables.graveyard = writer.stream_and_filter("graveyard", rows, |row| is_sampled(row.series))?;

    let (transform_rows, eta_squared_rows) = transforms::build_rows(aggregates, &rules);
    tables.transforms = writer.write_rows("transforms", transform_rows)?;
    tables.eta_squared = writer.write_if_applicable("eta_squared", eta_squared_rows)?;

    let (rows, share_rows) = winners::build_rows(aggregates);
    tables.winners = writer.stream_and_filter("winners", rows, |row| is_sampled(row.series))?;
    tables.family_shares = writer.write_rows("family_shares", share_rows)?;

    tables.features = writer.write_rows("features", features::build_rows(aggregates, &columns)?)?;
    let rows = features::build_separation_rows(aggregates, &tables.features);
    tables.feature_separation = writer.write_if_applicable("feature_separation", rows)?;
    let rows = meta_model::build_rows(aggregates, &tables.features);
    if let Some((row, importance_rows)) = writer.check_applicable("meta_model", rows) {
        tables.meta_model = Some(writer.write_row("meta_model", row)?);
        tables.meta_importance = writer.write_rows("meta_importance", importance_rows)?;
    }

    let rows = cost::build_rows(aggregates, &read_memory_measurements(run)?);
    tables.cost = writer.write_rows("cost", rows)?;

    let rows = pooled::build_rows(aggregates, board);
    if let Some((rows, largest_rows)) = writer.check_applicable("pooled_mae", rows) {
        tables.pooled_mae = writer.write_rows("pooled_mae", rows)?;
        tables.largest_series = writer.write_rows("largest_series", largest_rows)?;
    }

    let rows = confidence_set::build_rows(aggregates, &horizon_samples, &horizon_tests);
    if let Some((rows, series_rows)) = writer.check_applicable("confidence_set", rows) {
        tables.confidence_set = writer.write_rows("confidence_set", rows)?;
        writer.write_if_applicable("confidence_set_series", series_rows)?;
    }

    let tests = clark_west::NestedTests::run(design, forecasts)?;
    if let Some(tests) = writer.check_applicable("clark_west", tests) {
        writer.stream_rows("clark_west", tests.iter_rows())?;
        tables.nested_pairs = writer.write_rows("nested_pairs", tests.build_pair_rows())?;
    }

    if let Some(totals) = writer.check_applicable("intervals", distribution_totals) {
        tables.intervals = writer.write_rows("intervals", totals.build_interval_rows())?;
        tables.distributions =
            writer.write_rows("distributions", totals.build_distribution_rows())?;
        tables.pit =
            writer.stream_and_filter("pit", totals.iter_pit_rows(), |row| row.is_overall())?;
    }
    let rows = cumulative_loss::build_rows(aggregates);
    tables.cumulative_loss = writer.write_if_applicable("cumulative_loss", rows)?;
    let rows = episode::build_rows(design, board, forecasts, options)?;
    tables.episode = writer.write_if_applicable("episode", rows)?;
    tables.regimes = writer.write_if_applicable("regimes", regimes::build_rows(aggregates))?;
    let rows = overview::build_rebased_rows(design.study, &data)?;
    tables.rebased = writer.write_rows("rebased", rows)?;
    Ok(tables)
}
