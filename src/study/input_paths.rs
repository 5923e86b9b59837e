//! The files that a study refers to, which no command may overwrite.

use std::path::PathBuf;

use toml::{Table, Value};

use super::builtin::find_bundled_file;
use super::source::Source;
use crate::data::Frequency;
use crate::models::{Catalogue, Context, EXTERNAL_KIND};

impl Source {
    /// The study's data, its registry and the files of all its models, whatever flags select.
    ///
    /// The study is not loaded, so that its files are found even if one is missing or invalid.
    pub(crate) fn list_input_paths(&self, catalogue: &Catalogue) -> Vec<PathBuf> {
        let Ok(file) = self.parse_settings() else { return Vec::new() };
        let data_paths = [file.data.path, file.data.registry].into_iter().flatten();
        let data_paths = data_paths.filter(|path| matches!(find_bundled_file(path), Ok(None)));
        let mut paths: Vec<_> = data_paths.map(|path| self.directory.join(path)).collect();
        for entry in file.models.iter().flatten().filter_map(Value::as_table) {
            let settings =
                entry.iter().filter(|(key, _)| !["name", "kind"].contains(&key.as_str()));
            let strings = settings.flat_map(|(_, value)| list_strings(value));
            paths.extend(strings.map(|it| self.directory.join(it)).filter(|path| path.is_file()));
            paths.extend(self.list_program_files(entry, catalogue).unwrap_or_default());
        }
        paths
    }

    /// The files of an entry with a `command`, which include those that are part of an argument.
    fn list_program_files(&self, entry: &Table, catalogue: &Catalogue) -> Option<Vec<PathBuf>> {
        let command = serde_json::to_value(entry.get("command")?).ok()?;
        let settings = [("command".to_owned(), command)].into_iter().collect();
        let directory = std::path::absolute(self.directory.join(".")).ok()?;
        // The files depend only on the command and the directory.
        let context = Context { directory, ..Context::new(Frequency::Monthly, 1) };
        Some(catalogue.get_kind(EXTERNAL_KIND).ok()?.build(&settings, &context).ok()?.list_files())
    }
}

fn list_strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(list_strings).collect(),
        Value::Table(table) => table.values().flat_map(list_strings).collect(),
        _ => Vec::new(),
    }
}
