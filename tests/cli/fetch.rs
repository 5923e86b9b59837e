//! `graveyard fetch`, against a mock server on 127.0.0.1. No test calls FRED.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::harness::{BINARY, CommandOutput, TestDirectory, list_files, wait_for_output};

const UNRATE_CSV: &str = "observation_date,UNRATE\n2020-01-01,3.6\n2020-02-01,\n2020-03-01,4.4\n";
/// Sends nothing, and keeps the connection open.
const NO_RESPONSE: String = String::new();

fn format_response(status: &str, body: &str) -> String {
    let length = body.len();
    format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}")
}

/// Runs `fetch` against a mock that sends `responses` in order. Returns the command's output, and
/// each request line with its arrival time.
fn run_fetch(
    directory: &TestDirectory,
    arguments: &str,
    responses: Vec<String>,
) -> (CommandOutput, Vec<(String, Instant)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for (response, stream) in responses.iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let headers: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            sender.send((headers[0].clone(), Instant::now())).unwrap();
            stream.write_all(response.as_bytes()).unwrap();
            stalled.extend(response.is_empty().then_some(stream));
        }
        std::thread::sleep(Duration::from_secs(5));
    });
    let mut command = create_fetch_command(directory, &server);
    command.args(arguments.replace("MOCK", &server).split(' '));
    (wait_for_output(command.spawn().unwrap()), requests.try_iter().collect())
}

fn create_fetch_command(directory: &TestDirectory, server: &str) -> Command {
    let mut command = directory.create_command(BINARY);
    for proxy in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"] {
        command.env_remove(proxy).env_remove(proxy.to_lowercase());
    }
    command.env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
    command.args(["fetch", "--server", server]);
    command
}

/// Serves `UNRATE_CSV` over TLS, and returns the URL and the self-signed certificate as PEM.
fn start_tls_server() -> (String, String) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "a mock needs no post-quantum keys")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_no_client_auth();
    let config =
        Arc::new(builder.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|it| it.is_empty()) {
                stream.write_all(format_response("200 OK", UNRATE_CSV).as_bytes()).unwrap();
            }
        }
    });
    (url, identity.cert.pem())
}

#[test]
fn a_certificate_is_trusted_only_if_the_store_has_it() {
    let (directory, (server, certificate)) = (TestDirectory::new(), start_tls_server());
    directory.write("certificates/mock.pem", &certificate);
    for (variable, value, expected_code, expected_text) in [
        ("UNUSED", "", 1, "UnknownIssuer"),
        ("SSL_CERT_FILE", "absent.pem", 2, "cannot load certificates"),
        ("SSL_CERT_FILE", "certificates/mock.pem", 0, ""),
        ("SSL_CERT_DIR", "certificates", 0, ""),
    ] {
        let mut command = create_fetch_command(&directory, &server);
        let output = wait_for_output(command.arg("UNRATE").env(variable, value).spawn().unwrap());
        assert_eq!(output.code, Some(expected_code), "{output:?}");
        assert!(output.stderr.contains(expected_text), "{output:?}");
        assert_eq!(directory.path("fred/UNRATE.csv").exists(), expected_code == 0);
    }
}

#[test]
fn a_retry_after_date_is_measured_from_the_servers_clock() {
    let format_busy_response = |time: &str| {
        let date = "Date: Sun, 06 Nov 1994 08:49:37 GMT";
        format_response(
            &format!("503 Busy\r\n{date}\r\nRetry-After: Sun, 06 Nov 1994 {time} GMT"),
            "",
        )
    };
    let responses = vec![
        format_busy_response("08:49:40"),
        format_busy_response("09:49:37"),
        format_response("200 OK", UNRATE_CSV),
    ];
    let (output, requests) = run_fetch(&TestDirectory::new(), "UNRATE", responses);
    assert_eq!((output.code, requests.len()), (Some(1), 2), "{output:?}");
    assert!(requests[1].1 - requests[0].1 >= Duration::from_secs(3));
    assert!(output.stderr.contains("Retry-After of 3600 s"), "{output:?}");
}

#[test]
fn ids_and_urls_are_fetched_once_per_second_into_a_readable_data_directory() {
    let (directory, vintage) =
        (TestDirectory::new(), "sasdate,RPI\nTransform:,5\n12/1/2019,1\n1/1/2020,2\n");
    let responses = vec![format_response("200 OK", UNRATE_CSV), format_response("200 OK", vintage)];
    let (output, requests) = run_fetch(&directory, "unrate MOCK/md/2020-02.csv?hash=1", responses);
    output.assert_error(0, "stlouisfed.org/legal");
    assert_eq!(requests[0].0, "GET /graph/fredgraph.csv?id=UNRATE HTTP/1.1");
    assert!(requests[1].1 - requests[0].1 >= Duration::from_secs(1));
    assert_eq!(directory.read("fred/2020-02.csv"), vintage);
    assert!(
        directory
            .run_successfully("init fred")
            .stderr
            .contains("2019-12 to 2020-03; 2 series; 1 gap")
    );
}

#[test]
fn a_429_response_is_retried_no_earlier_than_its_retry_after_header() {
    let directory = TestDirectory::new();
    let busy = format_response("429 Too Many Requests\r\nRetry-After: 2", "");
    let responses = vec![
        busy,
        format_response("504 Gateway Timeout", ""),
        format_response("200 OK", UNRATE_CSV),
    ];
    let (output, requests) = run_fetch(&directory, "UNRATE", responses);
    assert_eq!((output.code, requests.len()), (Some(0), 3), "{output:?}");
    assert!(requests[1].1 - requests[0].1 >= Duration::from_secs(2));
    assert_eq!(directory.read("fred/UNRATE.csv"), UNRATE_CSV);
}

#[test]
fn a_failed_download_is_reported_and_keeps_the_existing_file() {
    let complete_response = format_response("200 OK", UNRATE_CSV);
    for (response, code, expected) in [
        (format_response("404 Not Found", "<html>"), 2, "FRED has no series UNRATE"),
        (format_response("504 Gateway Timeout", ""), 1, "the server answered 504"),
        (format_response("200 OK", "<!DOCTYPE html>\n<p>Sorry</p>"), 1, "it is a web page"),
        (format_response("200 OK", "PK\x03\x04"), 1, "it is not text"),
        (
            format_response("200 OK", &UNRATE_CSV.replace("UNRATE", "GDP")),
            1,
            "it does not hold UNRATE",
        ),
        (complete_response[..complete_response.len() - 3].into(), 1, "cannot download"),
        (NO_RESPONSE, 1, "timeout"),
    ] {
        let directory = TestDirectory::new();
        directory.write("fred/UNRATE.csv", "old");
        let timeout = if response.is_empty() { 1 } else { 60 };
        let (output, _) = run_fetch(
            &directory,
            &format!("UNRATE --retries 0 --timeout {timeout}"),
            vec![response],
        );
        output.assert_error(code, expected);
        assert_eq!(list_files(&directory.path("fred")).len(), 1);
        assert_eq!(directory.read("fred/UNRATE.csv"), "old");
    }
}

#[test]
fn an_invalid_id_is_rejected_before_any_request() {
    let (output, requests) = run_fetch(
        &TestDirectory::new(),
        "UNRATE GDP,CPI",
        vec![format_response("200 OK", UNRATE_CSV)],
    );
    output.assert_error(2, "`GDP,CPI`");
    assert!(requests.is_empty(), "{requests:?}");
}
