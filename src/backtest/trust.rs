//! Restricts the external programs that a run directory may start.
//!
//! A backtest records its programs in the user's state directory, where the sender of a run
//! directory cannot write. A record covers one program, with its settings and working directory,
//! in one run directory, so a copy of that directory is not trusted.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::error::OnFile;
use crate::store::Run;
use crate::study::{ModelSpec, Study};
use crate::{Error, Result};

/// Records that the user has run the programs of `study` into `run_directory`.
///
/// # Errors
/// If the user's state directory is unknown or cannot be written.
pub(crate) fn trust_programs(study: &Study, run_directory: &Path) -> Result<()> {
    for spec in study.models.iter().filter(|spec| spec.runs_program()) {
        let directory = get_trust_directory()
            .ok_or_else(|| Error::failed("neither `XDG_STATE_HOME` nor `HOME` is set"))?;
        fs::create_dir_all(&directory).on_file("create", &directory)?;
        for name in list_record_names(study, spec, run_directory)? {
            fs::write(directory.join(name), []).on_file("write to", &directory)?;
        }
    }
    Ok(())
}

/// Checks that every program among `models` was recorded by [`trust_programs`] for this run.
///
/// # Errors
/// An input error that names each command that was not.
pub(super) fn check_trusted(run: &Run, models: &[&ModelSpec]) -> Result<()> {
    let (directory, mut untrusted_commands) = (get_trust_directory(), Vec::new());
    for spec in models {
        let names = list_record_names(&run.study, spec, run.path())?;
        if !directory.iter().cartesian_product(names).any(|(it, name)| it.join(name).is_file()) {
            untrusted_commands.push(format!(
                "`{}` would run `{}`",
                spec.get_base_name(),
                format_command(spec)
            ));
        }
    }
    if untrusted_commands.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} was not backtested by this user in this directory, and its model {} in {}",
        run.path().display(),
        untrusted_commands.iter().unique().join(", and "),
        run.study.directory.display(),
    );
    // Escaped rather than removed, so that the user sees the whole command.
    let escape_control =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    Err(Error::input(message.chars().map(escape_control).collect::<String>())
        .with_help("if you trust the command, pass `--allow-programs`; or choose other `--models`"))
}

fn get_trust_directory() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("graveyard/trusted-programs"))
}

/// One name for the run directory's path and one for its inode, which a rename keeps. The hash is
/// cryptographic, since the sender chooses the settings.
fn list_record_names(study: &Study, spec: &ModelSpec, run_directory: &Path) -> Result<[String; 2]> {
    let path = run_directory.canonicalize().on_file("resolve", run_directory)?;
    let metadata = path.metadata().on_file("read", &path)?;
    let settings = spec.get_program().map(|program| match &program.tuning {
        Some(tuning) => {
            json!([program.settings, tuning.candidates.iter().map(|it| &it.settings).collect_vec()])
        }
        None => json!(program.settings),
    });
    let inode = json!([metadata.dev(), metadata.ino(), metadata.created().ok()]);
    Ok([json!(path.to_string_lossy()), inode].map(|location| {
        let record = json!([location, study.directory.to_string_lossy(), settings]).to_string();
        digest(&SHA256, record.as_bytes()).as_ref().iter().map(|it| format!("{it:02x}")).join("")
    }))
}

fn format_command(spec: &ModelSpec) -> String {
    let command = spec.get_program().and_then(|program| program.settings.get("command"));
    let words = command.and_then(Value::as_array).into_iter().flatten();
    let quote_word = |word| shlex::try_quote(word).unwrap_or(std::borrow::Cow::Borrowed(word));
    words.filter_map(Value::as_str).map(quote_word).join(" ")
}
