//! A child process that replies to each line with one line, and is killed when its parent exits.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// The limit on a reply, for each history of its request.
const MAX_REPLY_BYTES: u64 = 16 << 20;
/// The limit on the reply to any request.
const MAX_LIST_REPLY_BYTES: u64 = 1 << 30;
/// The number of trailing bytes of standard error that are kept.
const STDERR_TAIL_BYTES: usize = 2000;
/// The time that a program has to exit before it is killed.
const GRACE_PERIOD: Duration = Duration::from_millis(500);

/// The process groups of the running programs.
static PROCESS_GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Kills all external programs, before this process exits without unwinding. Call it at most once:
/// every later spawn or kill blocks.
pub(crate) fn kill_external_processes() {
    let mut groups = lock_ignoring_poison(&PROCESS_GROUPS);
    groups.drain(..).for_each(|group| _ = kill_process_group(group, Signal::KILL));
    // The lock is never released, so that no worker starts a program before the exit.
    std::mem::forget(groups);
}

pub(super) struct ExternalProcess {
    child: Child,
    /// Dropping this closes the program's input.
    requests: Option<Sender<(String, u64)>>,
    replies: Receiver<String>,
    stderr_tail: Arc<Mutex<Vec<u8>>>,
    stderr_reader: JoinHandle<()>,
}

impl ExternalProcess {
    pub(super) fn spawn(arguments: &[String], directory: &Path) -> Result<Self, String> {
        let mut command = build_command(arguments, directory);
        let ((child_sender, child_receiver), (requests, request_receiver)) = (channel(), channel());
        let (reply_sender, replies) = channel();
        let mut groups = lock_ignoring_poison(&PROCESS_GROUPS);
        // Pipe I/O has no timeout, so it runs on its own thread. That thread also spawns the child,
        // because the parent-death signal is tied to the spawning thread.
        thread::spawn(move || {
            let mut child = command.spawn();
            let pipes = child.as_mut().ok().and_then(|c| c.stdin.take().zip(c.stdout.take()));
            _ = child_sender.send(child);
            if let Some((input, output)) = pipes {
                exchange_messages(input, output, &request_receiver, reply_sender);
            }
        });
        let child = child_receiver.recv().map_err(io::Error::other).flatten();
        let mut child =
            child.map_err(|error| format!("cannot start `{}`: {error}", arguments[0]))?;
        groups.push(Pid::from_child(&child));
        drop(groups);
        let stderr_tail = Arc::<Mutex<Vec<u8>>>::default();
        let (stream, tail) = (child.stderr.take(), stderr_tail.clone());
        let stderr_reader =
            thread::spawn(move || stream.into_iter().for_each(|s| capture_stderr(s, &tail)));
        Ok(Self { child, requests: Some(requests), replies, stderr_tail, stderr_reader })
    }

    /// Returns the reply line, or a description of the timeout or exit.
    pub(super) fn send_request(
        &mut self,
        request: String,
        history_count: usize,
        timeout: Duration,
    ) -> Result<String, String> {
        lock_ignoring_poison(&self.stderr_tail).clear();
        let max_bytes = (MAX_REPLY_BYTES * history_count as u64).min(MAX_LIST_REPLY_BYTES);
        _ = self.requests.as_ref().map(|requests| requests.send((request, max_bytes)));
        self.replies.recv_timeout(timeout).map_err(|error| match error {
            RecvTimeoutError::Timeout => {
                format!("timed out after {} s without a reply", timeout.as_secs_f64())
            }
            RecvTimeoutError::Disconnected => match self.wait_for_exit() {
                Some(status) => format!("exited without a reply ({status})"),
                None => "closed its output without a reply".into(),
            },
        })
    }

    /// Kills the program, and returns an error message with `reason` and the tail of its standard
    /// error.
    pub(super) fn kill_with_message(mut self, reason: &str) -> String {
        self.kill();
        poll_during_grace_period(|| self.stderr_reader.is_finished().then_some(()));
        match String::from_utf8_lossy(&lock_ignoring_poison(&self.stderr_tail)).trim() {
            "" => format!("the program {reason}"),
            stderr_tail => format!("the program {reason}\n{stderr_tail}"),
        }
    }

    fn wait_for_exit(&mut self) -> Option<ExitStatus> {
        poll_during_grace_period(|| self.child.try_wait().ok().flatten())
    }

    /// Kills the process group, since the program may be a launcher with child processes.
    fn kill(&mut self) {
        let child_group = Pid::from_child(&self.child);
        for group in
            lock_ignoring_poison(&PROCESS_GROUPS).extract_if(.., |group| *group == child_group)
        {
            _ = kill_process_group(group, Signal::KILL);
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Drop for ExternalProcess {
    fn drop(&mut self) {
        self.requests = None;
        self.wait_for_exit();
        self.kill();
    }
}

fn build_command(arguments: &[String], directory: &Path) -> Command {
    let mut command = match arguments[0].contains('/') {
        true => Command::new(directory.join(&arguments[0])),
        false => Command::new(&arguments[0]),
    };
    command.args(&arguments[1..]).current_dir(directory).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // There is already a process for each core.
    command.env("OMP_NUM_THREADS", std::env::var_os("OMP_NUM_THREADS").unwrap_or("1".into()));
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        command
            .pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    command
}

fn exchange_messages(
    mut input: ChildStdin,
    output: ChildStdout,
    request_receiver: &Receiver<(String, u64)>,
    reply_sender: Sender<String>,
) {
    let mut output = BufReader::new(output);
    for (request, max_bytes) in request_receiver {
        // Write errors are ignored: a program that has exited may have left a reply to read.
        _ = input.write_all(request.as_bytes());
        let mut line = Vec::new();
        let read = output.by_ref().take(max_bytes).read_until(b'\n', &mut line);
        if !matches!(read, Ok(1..))
            || reply_sender.send(String::from_utf8_lossy(&line).into()).is_err()
        {
            break;
        }
    }
    drop((input, reply_sender));
    // The program is killed when this thread ends, so wait for it to exit first.
    thread::sleep(2 * GRACE_PERIOD);
}

fn capture_stderr(mut stream: ChildStderr, tail: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 8192];
    while let Ok(byte_count @ 1..) = stream.read(&mut buffer) {
        let mut tail = lock_ignoring_poison(tail);
        tail.extend(&buffer[..byte_count]);
        let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
        tail.drain(..excess);
    }
}

fn poll_during_grace_period<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match poll() {
            None if start.elapsed() < GRACE_PERIOD => thread::sleep(Duration::from_millis(2)),
            outcome => return outcome,
        }
    }
}

pub(super) fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
