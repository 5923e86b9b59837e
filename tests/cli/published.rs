//! The results that the README and the docs quote agree with `artifacts/published`.
//!
//! `CONTRIBUTING.md` describes the comments that give the source of a quoted value.

use std::fs;
use std::path::{Path, PathBuf};

use graveyard::store::table;
use itertools::Itertools;

use crate::harness::{TableRow, TestDirectory, list_files};

const COMMENT_PREFIX: &str = "<!-- published ";

/// The rows and columns of a published table that a comment refers to.
struct Citation<'a> {
    name: &'a str,
    rows: Vec<TableRow>,
    columns: Vec<&'a str>,
}

impl<'a> Citation<'a> {
    fn new(root: &Path, comment: &'a str) -> Self {
        let mut words = comment.split_whitespace();
        let name = words.next().unwrap_or_default();
        let file = format!("artifacts/published/{}.csv", name.replacen('/', "/tables/", 1));
        let mut rows: Vec<TableRow> = table::read_table(&root.join(file)).unwrap();
        let (filters, columns): (Vec<_>, Vec<_>) = words.partition(|word| word.contains('='));
        for (column, value) in filters.iter().filter_map(|word| word.split_once('=')) {
            rows.retain(|row| row.get(column).is_some_and(|cell| cell == value));
        }
        Self { name, rows, columns }
    }

    /// Returns a message if `quoted` differs from the sum of `column` over `rows`.
    fn check_value(&self, rows: &[&TableRow], column: &str, quoted: &str) -> Option<String> {
        let (column, unit) = column.split_once('*').unwrap_or((column, "1"));
        let cells = rows.iter().filter_map(|row| row.get(column)).collect_vec();
        let sum = cells.iter().map(|cell| cell.parse::<f64>()).sum::<Result<f64, _>>();
        let is_match = match (sum, &cells[..]) {
            (_, []) => return Some(format!("{} has no {column} for `{quoted}`", self.name)),
            (Ok(sum), _) => rounds_to(sum * unit.parse::<f64>().unwrap(), quoted),
            (Err(_), cells) => cells.iter().all(|cell| **cell == quoted.replace('–', "")),
        };
        (!is_match).then(|| {
            format!("{} has {column} {}, not `{quoted}`", self.name, cells.iter().join(" + "))
        })
    }

    /// Checks a row of a Markdown table, whose first checked cell names the published row.
    fn check_row(&self, line: &str) -> Vec<String> {
        let cells =
            line.trim().trim_matches('|').split('|').map(|cell| cell.trim_matches([' ', '`', '*']));
        let cells =
            self.columns.iter().zip(cells).filter(|(column, _)| **column != "-").collect_vec();
        let Some(&(key, name)) = cells.first() else { return Vec::new() };
        let rows = self
            .rows
            .iter()
            .filter(|row| row.get(*key).is_some_and(|cell| cell == name))
            .collect_vec();
        let parts = cells[1..]
            .iter()
            .flat_map(|(columns, cell)| columns.split("..").zip(cell.split(" to ")));
        parts
            .filter(|(_, quoted)| !quoted.is_empty())
            .filter_map(|(column, quoted)| self.check_value(&rows, column, quoted))
            .collect()
    }
}

/// Whether `value` rounds to `quoted` at the precision of `quoted`.
fn rounds_to(value: f64, quoted: &str) -> bool {
    let value = if quoted.contains('%') { 100.0 * value } else { value };
    let digits = quoted.replace('−', "-").replace(|c: char| !"0123456789.-".contains(c), "");
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    digits
        .parse::<f64>()
        .is_ok_and(|quoted| (quoted - value).abs() <= 0.5001 / 10_f64.powi(decimals as i32))
}

fn find_mismatches(root: &Path, page: &Path) -> Vec<String> {
    // Code blocks contain examples, which are not checked.
    let text = fs::read_to_string(page).unwrap().split("```").step_by(2).join("");
    let mut mismatches = Vec::new();
    for (offset, _) in text.match_indices(COMMENT_PREFIX) {
        let (comment, after) = text[offset + COMMENT_PREFIX.len()..].split_once("-->").unwrap();
        let citation = Citation::new(root, comment);
        let before = text[..offset].rsplit([' ', '\n', '(', '|']).next().unwrap_or_default();
        if before.is_empty() {
            let lines = after
                .trim_start()
                .lines()
                .skip_while(|line| line.starts_with(COMMENT_PREFIX))
                .take_while(|line| line.starts_with('|'))
                .skip(2)
                .collect_vec();
            mismatches
                .extend(lines.is_empty().then(|| format!("no table follows {}", citation.name)));
            mismatches.extend(lines.iter().flat_map(|line| citation.check_row(line)));
        } else {
            let (rows, column) = (citation.rows.iter().collect_vec(), citation.columns.concat());
            mismatches.extend(citation.check_value(
                &rows,
                &column,
                before.trim_matches(['`', '*']),
            ));
        }
    }
    let links = ["](", "src=\""].into_iter().flat_map(|opening| text.split(opening).skip(1));
    let targets = links.filter_map(|rest| rest.split([')', '"', '#']).next());
    let figures = targets.filter(|target| {
        !target.contains("://") && (target.contains("published/") || target.ends_with(".svg"))
    });
    mismatches.extend(
        figures
            .filter(|target| !page.with_file_name(target).exists())
            .map(|target| format!("{target} is missing")),
    );
    mismatches
}

fn list_markdown_files(directory: &Path) -> Vec<PathBuf> {
    let expand_path =
        |path: PathBuf| if path.is_dir() { list_markdown_files(&path) } else { vec![path] };
    list_files(directory)
        .into_iter()
        .flat_map(expand_path)
        .filter(|path| path.extension().is_some_and(|e| e == "md"))
        .collect()
}

#[test]
fn every_quoted_result_agrees_with_the_published_tables_and_every_figure_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = [root.join("README.md")]
        .into_iter()
        .filter(|page| page.exists())
        .chain(list_markdown_files(&root.join("docs")));
    let check_page = |page: PathBuf| {
        find_mismatches(root, &page)
            .iter()
            .map(|mismatch| format!("{}: {mismatch}", page.display()))
            .collect_vec()
    };
    let mismatches = pages.flat_map(check_page).collect_vec();
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

#[test]
fn a_wrong_digit_an_unknown_row_and_a_missing_figure_are_each_reported() {
    let directory = TestDirectory::new();
    directory.write(
        "artifacts/published/s/tables/t.csv",
        "model,mase,low,high,n\na,1.1654,-0.005,0.18,1200\nb,2,0,0,34\n",
    );
    directory.write("artifacts/published/s/figures/f.svg", "");
    let valid_page = "<!-- published s/t model - mase low..high -->\n\n| | | | |\n|-|-|-|-|\n\
                 | `a` | 9 | **1.165** | −0.5% to +18% |\n\n\
                 In all 1,234<!-- published s/t n -->, and (2.0<!-- published s/t model=b mase -->).\n\
                 ![](artifacts/published/s/figures/f.svg)";
    let count_mismatches = |text: &str| {
        directory.write("README.md", text);
        find_mismatches(&directory.path(""), &directory.path("README.md")).len()
    };
    assert_eq!(count_mismatches(valid_page), 0);
    let edits = [
        ("1.165", "1.166"),
        ("−0.5", "0.5"),
        ("18%", "19%"),
        ("234", "235"),
        ("=b", "=c"),
        ("f.svg", "g.svg"),
    ];
    for (old, new) in edits {
        assert_eq!(count_mismatches(&valid_page.replace(old, new)), 1, "{new}");
    }
}
