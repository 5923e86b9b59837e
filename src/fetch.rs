//! A rate-limited HTTP client for FRED, which accepts only responses that parse as data.

use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BlockingRetryable, ExponentialBuilder};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use ureq::Agent;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::data::{Dataset, ReadOptions, read_dataset_from_bytes};
use crate::{Error, Result};

/// FRED's base URL.
pub(crate) const FRED_URL: &str = "https://fred.stlouisfed.org";
/// FRED's terms of use.
pub(crate) const TERMS_URL: &str = "https://fred.stlouisfed.org/legal";

const MIN_REQUEST_INTERVAL: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(120);
const MAX_BODY_BYTES: u64 = 200_000_000;

/// A file to download.
#[derive(Debug)]
pub(crate) struct DownloadRequest {
    url: String,
    /// The series that the file must contain, if it was requested by id.
    series_id: Option<String>,
    /// The name of the saved file.
    pub file_name: String,
}

impl DownloadRequest {
    /// The series with the id `resource` on `server`, or the file at the URL `resource`.
    ///
    /// # Errors
    /// If `resource` is neither.
    pub(crate) fn new(resource: &str, server: &str) -> Result<Self> {
        let is_id_character = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if (1..=100).contains(&resource.len()) && resource.chars().all(is_id_character) {
            let id = resource.to_uppercase();
            let url = format!("{}/graph/fredgraph.csv?id={id}", server.trim_end_matches('/'));
            return Ok(Self { url, file_name: format!("{id}.csv"), series_id: Some(id) });
        }
        let url = resource.parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let name = url.as_ref().and_then(|url| url.path().rsplit('/').next());
        match name.filter(|name| name.starts_with(is_id_character)) {
            Some(name) => {
                Ok(Self { url: resource.into(), series_id: None, file_name: name.into() })
            }
            None => {
                Err(Error::input(format!("`{resource}` is neither a series' id nor a file's URL"))
                    .with_help("separate ids, such as UNRATE and CPIAUCSL, with spaces"))
            }
        }
    }

    fn parse_body(&self, body: &[u8]) -> Result<Dataset> {
        let create_error =
            |reason: String| Error::failed(format!("{} was not saved: {reason}", self.url));
        if body.trim_ascii_start().starts_with(b"<") {
            return Err(create_error("it is a web page, not data".into()));
        }
        let data = read_dataset_from_bytes(&self.file_name, body, &ReadOptions::default());
        let data = data.map_err(|error| create_error(error.to_string()))?;
        match &self.series_id {
            Some(id) if !data.columns.iter().any(|column| column.name.eq_ignore_ascii_case(id)) => {
                Err(create_error(format!("it does not hold {id}")))
            }
            _ => Ok(data),
        }
    }
}

/// Sends one request at a time, at least `MIN_REQUEST_INTERVAL` apart.
pub(crate) struct Downloader {
    agent: Agent,
    max_retry_count: usize,
    next_request_time: Instant,
}

/// The failure of one request. Only a transient one is retried.
enum DownloadError {
    NotFound,
    Transient(String),
    Permanent(String),
}

impl Downloader {
    /// `timeout` bounds the total duration of each request.
    ///
    /// # Errors
    /// If the certificate store, such as the file that `SSL_CERT_FILE` names, cannot be read.
    pub(crate) fn new(timeout: Duration, max_retry_count: usize) -> Result<Self> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum keys, which public data does not need"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().root_certs(load_root_certificates()?);
        let config = Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
            .timeout_global(Some(timeout))
            .http_status_as_error(false);
        Ok(Self {
            agent: config.build().into(),
            max_retry_count,
            next_request_time: Instant::now(),
        })
    }

    /// Returns the response body and its parsed data. `on_retry` gets the reason for each retry.
    ///
    /// # Errors
    /// If there is no such file, the server does not send it, or it is not data.
    pub(crate) fn download_file(
        &mut self,
        request: &DownloadRequest,
        on_retry: impl Fn(&str),
    ) -> Result<(Vec<u8>, Dataset)> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(MIN_REQUEST_INTERVAL)
            .with_max_times(self.max_retry_count);
        let body = (|| self.send_request(&request.url))
            .retry(backoff)
            .when(|error| matches!(error, DownloadError::Transient(_)))
            .notify(|error, _| on_retry(error.get_reason()))
            .call();
        match (body, &request.series_id) {
            (Ok(body), _) => request.parse_body(&body).map(|data| (body, data)),
            (Err(DownloadError::NotFound), Some(id)) => {
                Err(Error::input(format!("FRED has no series {id}"))
                    .with_help("FRED shows a series' id in brackets after its title"))
            }
            (Err(error), _) => Err(Error::failed(format!(
                "cannot download {}: {}",
                request.url,
                error.get_reason()
            ))),
        }
    }

    fn send_request(&mut self, url: &str) -> Result<Vec<u8>, DownloadError> {
        std::thread::sleep(self.next_request_time.saturating_duration_since(Instant::now()));
        let response = self.agent.get(url).call();
        self.next_request_time = Instant::now() + MIN_REQUEST_INTERVAL;
        let response = response.map_err(|error| match error {
            // A retry cannot fix a rejected certificate.
            ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => {
                DownloadError::Permanent(error.to_string())
            }
            ureq::Error::Timeout(_) | ureq::Error::Io(_) => {
                DownloadError::Transient(error.to_string())
            }
            _ => DownloadError::Permanent(error.to_string()),
        })?;
        let status_message = format!("the server answered {}", response.status());
        match (
            response.status().as_u16(),
            parse_retry_after(response.headers()).unwrap_or_default(),
        ) {
            (200, _) => {}
            (404, _) => return Err(DownloadError::NotFound),
            (429 | 500..600, delay) if delay <= MAX_RETRY_DELAY => {
                self.next_request_time = Instant::now() + delay.max(MIN_REQUEST_INTERVAL);
                return Err(DownloadError::Transient(status_message));
            }
            (429 | 500..600, delay) => {
                let (seconds, limit) = (delay.as_secs(), MAX_RETRY_DELAY.as_secs());
                return Err(DownloadError::Permanent(format!(
                    "{status_message} with a Retry-After of {seconds} s; the limit is {limit} s"
                )));
            }
            _ => return Err(DownloadError::Permanent(status_message)),
        }
        let mut body = Vec::new();
        match response.into_body().into_reader().take(MAX_BODY_BYTES + 1).read_to_end(&mut body) {
            Ok(bytes) if bytes as u64 <= MAX_BODY_BYTES => Ok(body),
            Ok(_) => Err(DownloadError::Permanent(format!("it is over {MAX_BODY_BYTES} bytes"))),
            Err(error) => Err(DownloadError::Transient(error.to_string())),
        }
    }
}

/// The system's certificates, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR` if either is set. A
/// system without a store gets the bundled Mozilla roots.
fn load_root_certificates() -> Result<RootCerts> {
    let store = rustls_native_certs::load_native_certs();
    match (&store.certs[..], store.errors.first()) {
        ([], Some(error)) => Err(Error::input(format!("cannot load certificates: {error}"))
            .with_help("check `SSL_CERT_FILE` and `SSL_CERT_DIR`")),
        ([], None) => Ok(RootCerts::WebPki),
        (certificates, _) => {
            Ok(certificates.iter().map(|der| Certificate::from_der(der).to_owned()).into())
        }
    }
}

/// The delay that `Retry-After` gives in seconds or as a date. A date is measured from the
/// response's `Date`, so that the local clock need not agree with the server's.
fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let get_header = |name: &str| headers.get(name)?.to_str().ok();
    let parse_date = |name| DateTimeParser::new().parse_timestamp(get_header(name)?).ok();
    if let Ok(seconds) = get_header("retry-after")?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let now = parse_date("date").unwrap_or_else(Timestamp::now);
    parse_date("retry-after")?.duration_since(now).try_into().ok()
}

impl DownloadError {
    fn get_reason(&self) -> &str {
        match self {
            Self::NotFound => "the server has no such file",
            Self::Transient(reason) | Self::Permanent(reason) => reason,
        }
    }
}
