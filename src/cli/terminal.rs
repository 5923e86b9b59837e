//! Sanitised printing, and the formatting of tables, counts and durations.

use std::fmt::Arguments;
use std::io::Write;
use std::path::{Path, PathBuf};

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use miette::{GraphicalReportHandler, GraphicalTheme};

use super::events::{Event, emit_error, emit_event};
use crate::Error;
use crate::text::replace_control_characters;

/// Prints a result to standard output.
macro_rules! print_stdout {
    ($($text:tt)*) => { $crate::cli::terminal::print_result(format_args!($($text)*)) };
}

/// Prints progress or a warning to standard error.
macro_rules! print_stderr {
    ($($text:tt)*) => { $crate::cli::terminal::print_message(format_args!($($text)*)) };
}

pub(super) use {print_stderr, print_stdout};

pub(super) fn print_result(text: Arguments<'_>) {
    print_line(std::io::stdout(), text, |text| Event::Output { text });
}

pub(super) fn print_message(text: Arguments<'_>) {
    print_line(std::io::stderr(), text, |text| Event::Message { text });
}

/// Prints `text` without control characters. Unlike `println!`, it ignores a closed pipe.
fn print_line(mut stream: impl Write, text: Arguments<'_>, create_event: fn(&str) -> Event<'_>) {
    let text = text.to_string();
    let text = replace_control_characters(&text);
    if !emit_event(&create_event(&text)) {
        _ = writeln!(stream, "{text}");
    }
}

/// Prints `error` with its causes, source snippet and help. It is coloured after it is sanitised,
/// since the renderer's escape sequences could not be distinguished from those in the user's text.
pub(super) fn print_error(error: &Error) {
    if emit_error(error) {
        return;
    }
    let mut report = String::new();
    _ = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor())
        .with_wrap_lines(false)
        .render_report(&mut report, error);
    let mut report = replace_control_characters(report.trim_end()).into_owned();
    for (marker, colour) in [("  ×", console::Color::Red), ("  help:", console::Color::Cyan)] {
        let styled = console::style(marker).for_stderr().fg(colour);
        report = report.replacen(marker, &styled.to_string(), 1);
    }
    _ = writeln!(std::io::stderr(), "{report}");
}

/// Formats a table whose first `text_column_count` columns are aligned left, and the rest right.
pub(super) fn format_table(
    header: &[&str],
    text_column_count: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(
        rows.into_iter().map(|row| row.iter().map(|cell| sanitise_line(cell)).collect_vec()),
    );
    for column in table.column_iter_mut().skip(text_column_count) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

/// Replaces every control character with a space, including line feeds and tabs.
pub(super) fn sanitise_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `84,096`.
pub(super) fn format_count(number: usize) -> String {
    indicatif::HumanCount(number as u64).to_string()
}

/// `1 model` or `12 models`.
pub(super) fn format_quantity(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_count(number), if number == 1 { "" } else { "s" })
}

/// `0.4 s`, `3 min 20 s` or `2 h 05 min`.
pub(super) fn format_duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1} s"),
        rounded @ 10..60 => format!("{rounded} s"),
        rounded @ 60..3600 => format!("{} min {:02} s", rounded / 60, rounded % 60),
        rounded => format!("{} h {:02} min", rounded / 3600, rounded % 3600 / 60),
    }
}

/// Quotes `argument` for a POSIX shell.
pub(super) fn quote_for_shell(argument: &str) -> String {
    shlex::try_quote(argument)
        .map_or_else(|_| sanitise_line(argument), |argument| sanitise_line(&argument))
}

/// The file name of this executable, which is not `graveyard` if it has a custom catalogue.
pub(super) fn get_program_name() -> String {
    let program_path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    program_path.file_name().map_or("graveyard".into(), |name| name.to_string_lossy().into())
}

/// The command line that applies `subcommand` to `path`, for the user to run next.
pub(super) fn format_command(subcommand: &str, path: &Path) -> String {
    let [program, path] = [&get_program_name(), &*path.to_string_lossy()].map(quote_for_shell);
    format!("{program} {subcommand} {path}")
}
