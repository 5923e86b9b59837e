//! Snapshots of terminal output, errors and a report's text, stored in `tests/cli/snapshots`.
//!
//! To accept an intended change, run
//! `INSTA_UPDATE=always cargo test --release --test cli snapshots` and review the diff. Only naive
//! models are used, so the output does not depend on the processor.

use itertools::Itertools;

use crate::harness::{TestDirectory, generate_series, read_report_html};

const STUDY: &str = r#"models = ["naive", "drift", "seasonal_naive"]
horizons = [1, 3]
origins.last = 24
data.path = "data.csv"
"#;

/// Regular expressions for the text that varies between runs or releases, and its replacements.
const FILTERS: [(&str, &str); 6] = [
    (r" +\d+(\.\d+)?( (ns|µs|ms|s|min|h)\b)( \d+ (s|min)\b)?", " [TIME]"),
    (r"(?m)^\[[^\]\n]+\] .* left\n", ""),
    (r"\d+ checkpoints? with", "[COUNT] checkpoints with"),
    // The report's ranking of models by cost depends on measured times.
    (r"(?m)^.*\[TIME\] a fit.*$", "[COST COMPARISON]"),
    (r"\b[0-9a-f]{32}\b", "[HASH]"),
    (concat!(r"graveyard ", env!("CARGO_PKG_VERSION")), "graveyard [VERSION]"),
];

fn create_directory() -> TestDirectory {
    let columns = [("prices", generate_series(1, 72)), ("wages", generate_series(2, 72))];
    TestDirectory::with_study(STUDY, &columns)
}

/// Runs a command, and formats it with its exit code and both output streams.
fn record_command(directory: &TestDirectory, arguments: &str) -> String {
    let output = directory.run(arguments);
    let streams = [("stderr", output.stderr), ("stdout", output.stdout)];
    let streams = streams.iter().filter(|(_, text)| !text.is_empty());
    let streams = streams.map(|(name, text)| format!("--- {name}\n{text}")).join("");
    format!("$ graveyard {arguments}\n{streams}--- exit code {}\n", output.code.unwrap())
}

fn assert_text_snapshot(name: &str, directory: &TestDirectory, text: &str) {
    let text = text.replace(directory.path("").to_str().unwrap(), "[DIRECTORY]/");
    insta::with_settings!(
        { filters => FILTERS, prepend_module_to_snapshot => false, omit_expression => true },
        { insta::assert_snapshot!(name, text) }
    );
}

#[test]
fn output_of_each_command_matches_its_snapshot() {
    let directory = create_directory();
    for (name, arguments) in [
        ("dry_run", "backtest study.toml --out run --dry-run"),
        ("backtest", "backtest study.toml --out run"),
        ("status", "status run"),
        ("analyse", "analyse run"),
        ("forecast", "forecast run --models drift"),
        ("show", "show run --series prices --model drift --horizon 3"),
        ("export", "export run --format markdown"),
        ("verify", "verify run"),
        ("resume", "backtest study.toml --out run --models naive,mean"),
        ("prune", "prune run"),
        ("init", "init data.csv"),
    ] {
        assert_text_snapshot(name, &directory, &record_command(&directory, arguments));
    }
}

#[test]
fn study_errors_match_their_snapshot() {
    let directory = create_directory();
    let record_study = |study: &str| {
        directory.write("study.toml", study);
        record_command(&directory, "backtest study.toml --data data.csv")
    };
    let studies = [
        "models = [\"naive\", \"no_such_kind\"]",
        "models = [{ kind = \"rolling_mean\", windw = 3 }]",
        "models = [{ kind = \"rolling_mean\", window = 0 }]",
        "[[series]]\nid = \"Prices\"",
        "[origins]\nfrom = \"2004-01\"\nto = \"2003-01\"",
        "horizons = [1, 3",
    ];
    assert_text_snapshot("study_errors", &directory, &studies.map(record_study).join("\n"));
}

#[test]
fn command_errors_match_their_snapshot() {
    let directory = create_directory();
    directory.write("invalid.csv", "date,y\n2020-01,1\n2020-02,2\n2020-02,3\n");
    directory.run_successfully("backtest study.toml --out run");
    let commands = [
        "backtest absent.csv",
        "backtest invalid.csv",
        "backtest study.toml --horizons 10001",
        "analyse absent",
        "analyse run --benchmark drfit",
        "show run --series rents --model drift",
        "export run --out data.csv",
    ];
    let text = commands.map(|arguments| record_command(&directory, arguments)).join("\n");
    assert_text_snapshot("command_errors", &directory, &text);
}

#[test]
fn report_prose_matches_its_snapshot() {
    let directory = create_directory();
    directory.run_successfully("backtest study.toml --out run");
    directory.run_successfully("analyse run");
    assert_text_snapshot("report", &directory, &extract_prose(&read_report_html(&directory)));
}

/// The headings, paragraphs and list items of a report, one on each line. Its tables and figures
/// are omitted, because they are ordered and scaled by measured CPU time.
fn extract_prose(html: &str) -> String {
    const BLOCK_TAGS: [&str; 6] = ["h1", "h2", "h3", "p", "li", "figcaption"];
    let (mut blocks, mut is_in_block) = (Vec::<String>::new(), false);
    let body = &html[html.find("<body>").unwrap()..html.find("</main>").unwrap()];
    for (tag, text) in body.split('<').filter_map(|part| part.split_once('>')) {
        let name = tag.split_whitespace().next().unwrap_or_default();
        if BLOCK_TAGS.contains(&name.trim_start_matches('/')) {
            is_in_block = !name.starts_with('/');
            blocks.push(String::new());
        }
        if is_in_block {
            blocks.last_mut().unwrap().push_str(text);
        }
    }
    let lines = blocks.iter().map(|block| block.split_whitespace().join(" "));
    lines.filter(|line| !line.is_empty()).join("\n")
}
