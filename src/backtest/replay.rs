//! Replays one stored fit of each external program, to detect a change that its files do not
//! show, such as an edited import or an upgraded package.

use super::fitting::build_unwrapped_model;
use super::plan::BacktestPlan;
use super::probe::{Probe, read_probes};
use crate::Result;
use crate::data::{Dataset, KeyHasher};
use crate::models::Catalogue;
use crate::store::{Checkpoints, Run};
use crate::study::{ForecasterSpec, ModelSpec};

/// The result of replaying a stored fit of an external program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplayResult {
    /// The program repeated the stored reply, or there is no stored fit.
    Unchanged,
    /// Fresh replies agree with each other and differ from the stored one.
    Changed {
        /// The hash of the new reply, under which the program's fits are stored from now on.
        revision: String,
    },
    /// Fresh replies to one request differ from each other.
    Nondeterministic,
    /// The program gave no reply, for this reason.
    NoReply(String),
}

/// Replays a stored fit of the program `spec`: its probe in `run`, or else a fit that the run's
/// study would reuse.
pub(super) fn replay_program(
    run: &Run,
    dataset: &Dataset,
    checkpoints: &Checkpoints,
    catalogue: &Catalogue,
    (spec, program): (&ModelSpec, &ForecasterSpec),
) -> Result<ReplayResult> {
    let probe = match read_probes(run.path()).remove(program.get_version_hash()) {
        Some(probe) => Some(probe),
        None => {
            Probe::find(&BacktestPlan::new(&run.study, dataset), checkpoints, &program.fingerprint)?
        }
    };
    let Some(probe) = probe else { return Ok(ReplayResult::Unchanged) };
    let start_model = || {
        let model = build_unwrapped_model(catalogue, &run.study, (spec, program));
        model.map(|model| probe.wrappers.wrap(model))
    };
    let model = start_model()?;
    let reply = match probe.request_reply(model.as_ref()) {
        Ok(reply) if reply == probe.reply => return Ok(ReplayResult::Unchanged),
        Ok(reply) => reply,
        Err(reason) => return Ok(ReplayResult::NoReply(reason)),
    };
    let mut hasher = KeyHasher::default();
    hasher
        .write_text(&program.fingerprint)
        .write_integer(probe.seed.into())
        .write_text(&reply.status);
    reply.prediction_bits.iter().for_each(|&bits| _ = hasher.write_integer(bits as i64));
    let revision = format!("{:032x}", hasher.finish());
    // This reply started the current revision, so the stored one depends on earlier requests.
    if program.revision.as_ref() == Some(&revision) {
        return Ok(ReplayResult::Nondeterministic);
    }
    // The same process exposes state kept between requests, and a new one state drawn at start-up.
    for model in [model, start_model()?] {
        match probe.request_reply(model.as_ref()) {
            Ok(repeated_reply) if repeated_reply == reply => {}
            Ok(_) => return Ok(ReplayResult::Nondeterministic),
            Err(reason) => return Ok(ReplayResult::NoReply(reason)),
        }
    }
    Ok(ReplayResult::Changed { revision })
}
