//! Finds the files that a command's arguments name.

use std::path::{Path, PathBuf};

use itertools::Itertools;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];
/// The maximum nesting depth of shell scripts.
const MAX_DEPTH: usize = 4;

/// The files that `command` names within its arguments when it runs in `directory`: as an option's
/// value, as a Python module, or in a shell script. Empty files are omitted, so that a marker that
/// the command creates does not change the result.
pub(super) fn find_embedded_files(command: &[String], directory: &Path) -> Vec<PathBuf> {
    let mut scanner =
        ArgumentScanner { directories: vec![directory.to_owned()], files: Vec::new() };
    scanner.scan_words(command, 0);
    scanner.files.into_iter().unique().collect()
}

struct ArgumentScanner {
    /// The working directory, then each target of `cd` and each entry of `PYTHONPATH`.
    directories: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

impl ArgumentScanner {
    fn scan_words(&mut self, words: &[String], depth: usize) {
        let mut follows_shell = false;
        for (index, word) in words.iter().enumerate() {
            let previous = index.checked_sub(1).map_or("", |index| &words[index]);
            if follows_shell && ends_with_flag(previous, 'c') && depth < MAX_DEPTH {
                split_script(word).iter().for_each(|words| self.scan_words(words, depth + 1));
            } else if previous == "cd" {
                self.add_directory(word);
            } else if let Some(entries) = word.strip_prefix("PYTHONPATH=") {
                entries.split(':').for_each(|entry| self.add_directory(entry));
            } else if ends_with_flag(previous, 'm') {
                self.add_module(word);
            } else if let Some(module) = word.strip_prefix("-m") {
                self.add_module(module);
            }
            self.scan_word(word);
            follows_shell |= SHELLS.contains(&word.rsplit('/').next().unwrap_or_default());
        }
    }

    /// Tries `FILE`, `-fFILE`, `--option=FILE`, `--option=FILE,FILE`, `@FILE` and `FILE:function`.
    fn scan_word(&mut self, word: &str) {
        let value = word.split_once('=').map(|(_, value)| value);
        let attached = word.strip_prefix('-').and_then(|option| option.get(1..));
        let parts = word.split(['=', ',', ':', '@']);
        [word]
            .into_iter()
            .chain(value)
            .chain(attached)
            .chain(parts)
            .for_each(|it| self.add_file(it));
    }

    /// Adds what `python -m module` executes: the module and the initialisers of its packages.
    fn add_module(&mut self, module: &str) {
        let path = module.replace('.', "/");
        for end in path.match_indices('/').map(|(index, _)| index).chain([path.len()]) {
            self.add_file(&format!("{}/__init__.py", &path[..end]));
        }
        self.add_file(&format!("{path}.py"));
        self.add_file(&format!("{path}/__main__.py"));
    }

    fn add_directory(&mut self, name: &str) {
        let mut paths = self.directories.iter().rev().map(|directory| directory.join(name));
        let found = paths.find(|path| path.is_dir());
        self.directories.extend(found);
    }

    fn add_file(&mut self, name: &str) {
        let paths = self.directories.iter().map(|directory| directory.join(name));
        let has_contents =
            |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        self.files.extend(paths.filter(has_contents));
    }
}

/// Whether `word` is a group of short options, such as `-lc`, that ends with `flag`.
fn ends_with_flag(word: &str, flag: char) -> bool {
    let flags = word.strip_prefix('-').unwrap_or_default();
    flags.ends_with(flag) && flags.chars().all(|c| c.is_ascii_alphabetic())
}

/// The words of each simple command of a shell script, without the files that it writes to.
fn split_script(script: &str) -> Vec<Vec<String>> {
    let (mut commands, mut quote, mut is_escaped) = (vec![String::new()], None, false);
    for character in script.chars() {
        let is_syntax = quote.is_none() && !is_escaped;
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' if quote != Some('\'') => is_escaped = true,
            '\'' | '"' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
        let command = commands.last_mut().expect("`commands` starts with one element");
        match character {
            ';' | '&' | '|' | '(' | ')' | '`' | '\n' if is_syntax => commands.push(String::new()),
            '<' if is_syntax => command.push(' '),
            '>' if is_syntax => command.push_str(" > "),
            _ => command.push(character),
        }
    }
    let list_inputs = |command: &String| {
        let words = shlex::Shlex::new(command).collect_vec();
        let is_input = |index: usize| index == 0 || (words[index - 1] != ">" && words[0] != "tee");
        (0..words.len()).filter(|&index| is_input(index)).map(|it| words[it].clone()).collect()
    };
    commands.iter().map(list_inputs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_input_files_of_each_command_form() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(directory.path().join("src/pkg")).unwrap();
        for name in ["m.py", "a b.txt", "k", "log", "src/pkg/__init__.py", "src/pkg/fit.py"] {
            std::fs::write(directory.path().join(name), "1").unwrap();
        }
        let package = "src/pkg/__init__.py, src/pkg/fit.py";
        let cases: [(&[&str], &str); 10] = [
            (&["python3", "-Bm", "m"], "m.py"),
            (&["python3", "-mm", "--config=a b.txt"], "m.py, a b.txt"),
            (&["run", "-fk", "--files=m.py,log"], "k, m.py, log"),
            (&["run", "@k", "m.py:main"], "k, m.py"),
            (&["env", "PYTHONPATH=src", "python3", "-m", "pkg.fit"], package),
            (&["bin/bash", "-lc", "cd src&&python3 -m pkg.fit"], package),
            (&["sh", "-c", "python3 m.py 'a b.txt' <k 2>>log"], "m.py, a b.txt, k"),
            (&["sh", "-c", "tee log | sh -c \"python3 m.py; true\""], "m.py"),
            (&["sh", "-c", "echo 'x; k' >log"], ""),
            (&["python3", "-c", "open('log', 'a')"], ""),
        ];
        for (command, expected) in cases {
            let command = command.iter().map(|&word| word.to_owned()).collect_vec();
            let files = find_embedded_files(&command, directory.path());
            let mut names = files.iter().map(|it| it.strip_prefix(&directory).unwrap().display());
            assert_eq!(names.join(", "), expected, "{command:?}");
        }
    }
}
