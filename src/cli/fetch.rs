//! `graveyard fetch`.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;

use super::output_path::check_outside_runs;
use super::study_summary::describe_dataset;
use super::terminal::{print_stderr, print_stdout, sanitise_line};
use crate::Result;
use crate::error::OnFile;
use crate::fetch::{DownloadRequest, Downloader, FRED_URL, TERMS_URL};
use crate::store::write_file;

#[derive(clap::Args)]
#[command(after_help = format!(
    "FRED's terms of use: {TERMS_URL}\n\nExample:\n  graveyard fetch UNRATE CPIAUCSL\n  \
     graveyard backtest fred"
))]
pub(super) struct FetchArgs {
    /// The ids of FRED series, or the URL of a file such as a FRED-MD vintage
    #[arg(required = true, value_name = "ID|URL")]
    resources: Vec<String>,
    /// The directory for the downloaded files
    #[arg(long, value_name = "DIRECTORY", default_value = "fred")]
    out: PathBuf,
    /// The server that ids are requested from, such as a mirror
    #[arg(long, value_name = "URL", default_value = FRED_URL)]
    server: String,
    /// The timeout of each request
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
    /// The maximum number of retries after a timeout, a connection error, or status 429 or 5xx
    #[arg(long, value_name = "N", default_value_t = 4)]
    retries: u8,
}

pub(super) fn run_fetch(args: &FetchArgs) -> Result<()> {
    let requests =
        args.resources.iter().unique().map(|resource| DownloadRequest::new(resource, &args.server));
    let requests: Vec<_> = requests.try_collect()?;
    requests
        .iter()
        .try_for_each(|request| check_outside_runs(&args.out.join(&request.file_name)))?;
    print_stderr!("FRED's terms of use apply to what you download from it: {TERMS_URL}");
    let timeout = Duration::from_secs(args.timeout.into());
    let mut downloader = Downloader::new(timeout, args.retries.into())?;
    for request in &requests {
        let print_retry = |reason: &str| {
            print_stderr!("{}: {}; trying again.", request.file_name, sanitise_line(reason))
        };
        let (body, data) = downloader.download_file(request, print_retry)?;
        let path = args.out.join(&request.file_name);
        std::fs::create_dir_all(&args.out).on_file("create", &args.out)?;
        write_file(&path, &body)?;
        print_stdout!("Saved {}: {}.", path.display(), describe_dataset(&data));
    }
    Ok(())
}
