//! An external program as a model. Each request and each reply is one line of JSON.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::arguments;
use super::batch::{Outcome, RequestBatch};
use super::process::{ExternalProcess, lock_ignoring_poison};
use super::protocol::{ExternalForecast, Reply};
use super::request::{EncodedHistory, SharedFields};
use crate::data::{History, Lead};
use crate::models::{
    Context, DistributionRequest, Fit, FitError, Fitted, Forecast, MAX_SEASON, Model,
    ModelCapabilities, QUANTILE_PROBABILITIES, Settings, Training, Workspace, within,
};
use crate::{Error, Result};

/// The kind of model that runs a program.
pub(crate) const EXTERNAL_KIND: &str = "external";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct External {
    /// The program and its arguments.
    command: Vec<String>,
    /// Files that the forecasts depend on, besides those named in `command`.
    files: Vec<PathBuf>,
    /// The seconds allowed for one reply.
    timeout: f64,
    /// Passed to the program in every request.
    options: Map<String, Value>,
    /// The seasonal period. It is a setting so that it is part of the key.
    season: usize,
    /// If set, requests list their `histories`: a whole pool, or else up to this many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    batch_size: Option<usize>,
    /// `Some(false)` omits the lists of dates, which take longer to parse than a cheap fit does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dates: Option<bool>,
    /// Whether `known` predictors are left unshifted, so that one request serves every horizon.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    future_values: bool,
    /// Sent in each process's first request. It is not part of the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    setup: Option<String>,
    #[serde(skip)]
    seasons: Vec<f64>,
    #[serde(skip)]
    is_undated: bool,
    #[serde(skip)]
    directory: PathBuf,
    /// A pool from which workers borrow processes, so there is at most one for each worker.
    #[serde(skip)]
    idle_processes: Mutex<Vec<ExternalProcess>>,
    #[serde(skip)]
    request_count: AtomicU32,
}

impl Settings for External {
    const OPTIONAL_KEYS: &[&str] = &["batch_size", "dates", "future_values", "setup"];

    fn defaults(context: &Context) -> Self {
        Self { timeout: 600.0, season: context.season, ..Self::default() }
    }

    fn pooled_defaults(context: &Context) -> Self {
        Self { batch_size: Some(1), ..Self::defaults(context) }
    }

    fn prepare(&mut self, context: &Context) -> Result<()> {
        if self.command.first().is_none_or(String::is_empty) {
            return Err(Error::input("`command` names no program")
                .with_help("list it with its arguments: command = [\"python3\", \"model.py\"]"));
        }
        self.directory.clone_from(&context.directory);
        self.seasons.clone_from(&context.seasons);
        self.is_undated = context.is_undated;
        within("batch_size", self.batch_size.unwrap_or(1), 1..=4096)?;
        within("season", self.season, 1..=MAX_SEASON)?;
        within("timeout", self.timeout, 0.01..=1e6)
    }
}

impl Model for External {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.fit_with_workspace(training, &mut Workspace::default())
    }

    fn fit_with_workspace(&self, training: &Training<'_>, workspace: &mut Workspace) -> Fit<'_> {
        Ok(Box::new(ExternalFit {
            model: self,
            seed: training.seed,
            is_pooled: training.members.len() > 1,
            batch: self.batch_size.map(|size| self.join_batch(training, size, workspace)),
            last_forecast: Default::default(),
        }))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        ModelCapabilities {
            has_distribution: true,
            takes_predictors: true,
            pools: true,
            takes_statics: true,
            skips_gaps: true,
            reads_known_future: self.future_values,
            batch_size: self.batch_size,
            seconds: 0.2,
            ..ModelCapabilities::default()
        }
    }

    fn list_files(&self) -> Vec<PathBuf> {
        let mut files = self.list_direct_files();
        let mut embedded = arguments::find_embedded_files(&self.command, &self.directory);
        embedded.retain(|path| !files.contains(path));
        files.extend(embedded);
        files
    }
}

/// The files of an external model's `settings` that are whole arguments or listed in `files`.
pub(crate) fn list_direct_files(settings: &Map<String, Value>, directory: &Path) -> Vec<PathBuf> {
    let model = serde_json::from_value(settings.clone().into()).unwrap_or_default();
    External { directory: directory.to_owned(), ..model }.list_direct_files()
}

impl External {
    fn list_direct_files(&self) -> Vec<PathBuf> {
        let arguments = self.command.iter().map(|argument| self.directory.join(argument));
        let listed = self.files.iter().map(|file| self.directory.join(file));
        arguments.filter(|path| path.is_file()).chain(listed).collect()
    }

    fn encode_history(&self, history: &History<'_>, leads: &[Lead], seed: u64) -> EncodedHistory {
        EncodedHistory::new(history, Lead::reach(leads), seed, self.dates.unwrap_or(true))
    }

    /// Adds the histories of `training` to the batch in `workspace`, or else to a new one.
    fn join_batch(
        &self,
        training: &Training<'_>,
        max_size: usize,
        workspace: &mut Workspace,
    ) -> SharedBatch {
        let History { series, origin, .. } = *training.history();
        let new_batch = RequestBatch::new(
            std::ptr::from_ref(self).addr(),
            (!self.is_undated).then_some(origin),
        );
        let is_local = training.members.len() == 1;
        let batch = workspace.take_buffer::<SharedBatch>();
        let batch = batch.filter(|it| is_local && it.borrow().admits(&new_batch, series, max_size));
        let batch = batch.unwrap_or_else(|| Rc::new(new_batch.into()));
        for member in &training.members {
            let history = self.encode_history(member, training.leads, training.seed);
            batch.borrow_mut().add_history(member.series, history);
        }
        if is_local {
            workspace.store_buffer(batch.clone());
        }
        batch
    }

    /// Returns the outcome of each of `histories`. If the program crashes on a batch of separate
    /// fits, each is sent alone, so that only the cause fails.
    fn request_outcomes(&self, histories: &[EncodedHistory], is_pooled: bool) -> Vec<Outcome> {
        match self.send_request(histories) {
            Ok(replies) => replies.into_iter().map(Reply::into_forecast).collect(),
            Err(_) if histories.len() > 1 && !is_pooled => {
                histories.chunks(1).flat_map(|it| self.request_outcomes(it, false)).collect()
            }
            Err(reason) => vec![Err(FitError::Transient(reason)); histories.len()],
        }
    }

    /// Sends one request and parses the reply. A process that returns no valid reply is killed, and
    /// the next request spawns a new one.
    fn send_request(&self, histories: &[EncodedHistory]) -> Result<Vec<Reply>, String> {
        let idle = lock_ignoring_poison(&self.idle_processes).pop();
        let id = self.request_count.fetch_add(1, Ordering::Relaxed);
        let fields = SharedFields {
            id,
            season: self.season,
            seasons: &self.seasons,
            probabilities: &QUANTILE_PROBABILITIES,
            options: &self.options,
            setup: self.setup.as_deref().filter(|_| idle.is_none()),
        };
        let mut process =
            idle.map_or_else(|| ExternalProcess::spawn(&self.command, &self.directory), Ok)?;
        let timeout = Duration::from_secs_f64(self.timeout);
        let step_counts = histories.iter().map(|history| history.step_count).collect_vec();
        let replies = if self.batch_size.is_some() {
            let line =
                process.send_request(fields.encode_list(histories), histories.len(), timeout);
            line.and_then(|line| Reply::parse_list(&line, id, &step_counts))
        } else {
            let line = process.send_request(fields.encode_single(&histories[0]), 1, timeout);
            line.and_then(|line| Ok(vec![Reply::parse(&line, id, step_counts[0])?]))
        };
        match replies {
            Ok(replies) => {
                lock_ignoring_poison(&self.idle_processes).push(process);
                Ok(replies)
            }
            Err(reason) => Err(process.kill_with_message(&reason)),
        }
    }
}

type SharedBatch = Rc<RefCell<RequestBatch>>;

/// The program fits and forecasts in one request, which is sent by [`Fitted::forecast`].
struct ExternalFit<'a> {
    model: &'a External,
    seed: u64,
    is_pooled: bool,
    batch: Option<SharedBatch>,
    last_forecast: RefCell<ExternalForecast>,
}

impl Fitted for ExternalFit<'_> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let history = self.model.encode_history(history, leads, self.seed);
        let send = |histories: &[_]| self.model.request_outcomes(histories, self.is_pooled);
        let outcome =
            self.batch.as_ref().and_then(|it| it.borrow_mut().get_outcome(&history, send));
        self.last_forecast.replace(outcome.unwrap_or_else(|| send(&[history]).swap_remove(0))?);
        Ok(Lead::read_off(leads, &self.last_forecast.borrow().path))
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        self.forecast(history, leads)?;
        let reply = &mut *self.last_forecast.borrow_mut();
        let (points, distribution) = (std::mem::take(&mut reply.path), reply.distribution.take());
        Ok(Forecast { points, distribution }.read_leads(leads, request))
    }

    fn get_detail(&self) -> String {
        self.last_forecast.borrow().detail.clone()
    }

    fn count_parameters(&self) -> usize {
        self.last_forecast.borrow().parameter_count
    }
}
