//! Renders a table as Markdown or LaTeX. All text is escaped here.

use itertools::Itertools;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Markup {
    Markdown,
    /// A `tabular` that needs no package.
    Latex,
}

#[derive(Clone, Copy)]
pub(super) enum Alignment {
    Left,
    Right,
}

/// Text with optional significance marks, which LaTeX sets as a superscript.
#[derive(Default)]
pub(super) struct MarkedText {
    pub(super) text: String,
    pub(super) marks: String,
}

impl From<String> for MarkedText {
    fn from(text: String) -> Self {
        Self { text, marks: String::new() }
    }
}

pub(crate) struct TextTable {
    pub(super) columns: Vec<(String, Alignment)>,
    pub(super) rows: Vec<Vec<MarkedText>>,
    /// A paragraph below the table.
    pub(super) note: Option<String>,
}

impl Markup {
    pub(crate) fn render_table(self, table: &TextTable) -> String {
        let header = table.columns.iter().map(|(heading, _)| self.escape_text(heading));
        let header = self.render_row(header);
        let render_row = |row: &Vec<_>| self.render_row(row.iter().map(|it| self.render_cell(it)));
        let body: String = table.rows.iter().map(render_row).collect();
        let join_alignments = |left, right| -> String {
            let get_code = |(_, alignment): &(_, Alignment)| match alignment {
                Alignment::Left => left,
                Alignment::Right => right,
            };
            table.columns.iter().map(get_code).collect::<Vec<&str>>().concat()
        };
        let note = table.note.as_deref().map(|note| self.escape_text(note));
        match self {
            Self::Markdown => format!(
                "{header}|{}\n{body}{}",
                join_alignments(":--|", "--:|"),
                note.map(|note| format!("\n{note}\n")).unwrap_or_default()
            ),
            Self::Latex => format!(
                "\\begin{{tabular}}{{{}}}\n\\hline\n{header}\\hline\n{body}\\hline\n\\end{{tabular}}\n{}",
                join_alignments("l", "r"),
                note.map(|note| format!("\n\\smallskip\n{{\\footnotesize {note}\\par}}\n"))
                    .unwrap_or_default()
            ),
        }
    }

    fn render_row(self, mut cells: impl Iterator<Item = String>) -> String {
        match self {
            Self::Markdown => format!("| {} |\n", cells.join(" | ")),
            Self::Latex => format!("{} \\\\\n", cells.join(" & ")),
        }
    }

    fn render_cell(self, MarkedText { text, marks }: &MarkedText) -> String {
        let text = self.escape_text(text);
        match self {
            Self::Latex if !marks.is_empty() => {
                format!("{text}$^{{{}}}$", marks.replace('†', "\\dagger"))
            }
            _ => text + &self.escape_text(marks),
        }
    }

    fn escape_text(self, text: &str) -> String {
        let escape_character = |character: char| match (self, character) {
            _ if character.is_control() => " ".into(),
            (
                Self::Markdown,
                '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$',
            )
            | (Self::Latex, '&' | '%' | '$' | '#' | '_' | '{' | '}') => format!("\\{character}"),
            (Self::Latex, '\\') => "\\textbackslash{}".into(),
            (Self::Latex, '~') => "\\textasciitilde{}".into(),
            (Self::Latex, '^') => "\\textasciicircum{}".into(),
            (Self::Latex, '<' | '>' | '|') => format!("${character}$"),
            // At the start of a row, these would be arguments of the preceding `\\`.
            (Self::Latex, '[' | '*') => format!("{{{character}}}"),
            (Self::Latex, '−') => "$-$".into(),
            (Self::Latex, '–') => "--".into(),
            (Self::Latex, '†') => "$\\dagger$".into(),
            _ => character.into(),
        };
        text.chars().map(escape_character).collect()
    }
}
