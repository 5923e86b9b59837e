//! The run directory of a study when `--out` names none.
//!
//! It is `artifacts/runs/STEM`. If that belongs to another file with the same stem, it is
//! `artifacts/runs/STEM-HASH`, where the hash is that of the file's path.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::{Itertools, chain};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::{self, Dataset, ReadOptions};
use crate::store::{Run, RunSources, is_builtin, is_same_file, resolve_parent};

/// The parent of every default run directory.
pub(super) const RUNS_DIRECTORY: &str = "artifacts/runs";
const HASH_LENGTH: usize = 8;
/// The minimum share of overlapping values that are equal in two versions of one dataset.
const MIN_EQUAL_SHARE: f64 = 0.75;

/// The directory in which to backtest the `STUDY` argument `study`, called `name`, on `data`.
pub(super) fn choose_default_run(study: &str, name: &str, data: &Dataset) -> PathBuf {
    let data_path = data.source.as_ref().map(|(path, _)| path.as_path());
    let (primary, candidates) = (Path::new(RUNS_DIRECTORY).join(name), list_candidates(name));
    // A study file continues the run of its bare data, as after `graveyard init`.
    let is_bare_run = |directory: &&PathBuf| {
        let studies = RunSources::read(directory).list_studies();
        let is_data = |study: &String| data_path.is_some_and(|it| is_same_file(study.as_ref(), it));
        !studies.is_empty() && studies.iter().all(is_data)
    };
    let existing = find_recorded_run(&candidates, study)
        .or_else(|| candidates.iter().find(is_bare_run))
        .or_else(|| candidates.iter().find(|it| can_adopt(it, study, |run| is_version(data, run))));
    match existing {
        Some(directory) => directory.clone(),
        // A directory that is unreadable or not a run is reported by the backtest.
        None if !matches!(Run::open_if_exists(&primary), Ok(Some(_))) => primary,
        None => {
            let hash = xxh3_64(resolve_parent(study.as_ref()).as_os_str().as_encoded_bytes());
            Path::new(RUNS_DIRECTORY).join(format!("{name}-{:0HASH_LENGTH$x}", hash as u32))
        }
    }
}

/// The existing default run of the `STUDY` argument `study`, called `name`.
pub(super) fn find_default_run(study: &str, name: &str) -> Option<PathBuf> {
    let candidates = list_candidates(name);
    let has_same_data = |run: &Run| {
        !is_bare_data(study)
            || data::read_dataset(study.as_ref(), &ReadOptions::default())
                .map_or(true, |data| is_version(&data, run))
    };
    find_recorded_run(&candidates, study)
        .or_else(|| candidates.iter().find(|it| can_adopt(it, study, has_same_data)))
        .cloned()
}

fn list_candidates(name: &str) -> Vec<PathBuf> {
    let has_hash_suffix = |path: &PathBuf| {
        let suffix = path.file_name().and_then(|it| it.to_str()?.strip_prefix(name));
        let hash = suffix.and_then(|suffix| suffix.strip_prefix('-')).unwrap_or_default();
        hash.len() == HASH_LENGTH && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let entries = Path::new(RUNS_DIRECTORY).read_dir().into_iter().flatten().flatten();
    let suffixed = entries.map(|entry| entry.path()).filter(has_hash_suffix).sorted();
    chain([Path::new(RUNS_DIRECTORY).join(name)], suffixed).filter(|path| path.is_dir()).collect()
}

/// The run in which `study` has run or, for bare data, whose study last read it.
fn find_recorded_run<'a>(candidates: &'a [PathBuf], study: &str) -> Option<&'a PathBuf> {
    let reads_as_data = |directory: &&PathBuf| {
        let data_path = RunSources::read(directory).find_data_path();
        is_bare_data(study) && data_path.is_some_and(|path| is_same_file(&path, study.as_ref()))
    };
    let recorded = candidates.iter().find(|it| RunSources::read(it).contains_study(study));
    recorded.or_else(|| candidates.iter().find(reads_as_data))
}

/// Whether `study` may continue a run without a known source: one of format 1, or one whose source
/// has been moved. A run that is named after its data must have the same data.
fn can_adopt(directory: &Path, study: &str, has_same_data: impl Fn(&Run) -> bool) -> bool {
    if !RunSources::read(directory).list_studies().is_empty() {
        return false;
    }
    // An unreadable run is selected, so that opening it reports the error.
    let Ok(Some(run)) = Run::open_if_exists(directory) else {
        return directory.join("study.json").exists();
    };
    let data_stem = Path::new(&run.study.data.file).file_stem().unwrap_or_default();
    (!is_bare_data(study) && *data_stem != *run.study.name) || has_same_data(&run)
}

fn is_bare_data(study: &str) -> bool {
    let extension = Path::new(study).extension().unwrap_or_default();
    !is_builtin(study) && !extension.eq_ignore_ascii_case("toml")
}

/// Whether `data` is the data of `run`, possibly extended or partly revised. Zeros are ignored,
/// since unrelated intermittent series share most of them.
fn is_version(data: &Dataset, run: &Run) -> bool {
    if data.compute_hash() == run.study.data.hash {
        return true;
    }
    // The backtest restores a damaged copy of the data.
    let Ok(stored) = run.load_data() else { return true };
    let stored: HashMap<_, _> =
        stored.columns.iter().map(|it| ((&it.name, &it.member), &it.series)).collect();
    let (mut equal_count, mut overlap_count) = (0_u64, 0_u64);
    for column in &data.columns {
        let Some(old) = stored.get(&(&column.name, &column.member)) else { continue };
        let pairs =
            (old.start()..).zip(old.values()).map(|(t, &old)| (old, column.series.get_value(t)));
        for (old, new) in pairs.filter(|(old, new)| old.abs() + new.abs() > 0.0) {
            equal_count += u64::from(old == new);
            overlap_count += 1;
        }
    }
    equal_count as f64 > MIN_EQUAL_SHARE * overlap_count as f64
}
