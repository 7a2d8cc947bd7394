//! Child processes that end with the test, and whose output can be waited for.

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

pub struct Process {
    pub child: Child,
    output: Arc<Mutex<String>>,
    log: Arc<Mutex<String>>,
    collectors: Vec<JoinHandle<()>>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let (output, log) = <(Arc<Mutex<String>>, Arc<Mutex<String>>)>::default();
        let collectors = vec![
            collect(child.stdout.take().unwrap(), output.clone()),
            collect(child.stderr.take().unwrap(), log.clone()),
        ];
        Self {
            child,
            output,
            log,
            collectors,
        }
    }

    pub fn output(&self) -> String {
        self.output.lock().clone()
    }

    pub fn log(&self) -> String {
        self.log.lock().clone()
    }

    /// Waits until standard error has `text`, and gives the rest of that line.
    #[track_caller]
    pub fn logs(&self, text: &str) -> String {
        eventually(|| {
            let log = self.log();
            let rest = log
                .split_once(text)
                .and_then(|(_, rest)| rest.lines().next());
            rest.map(str::to_owned)
                .ok_or(format!("no `{text}` in {log}"))
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn end_with(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        let status = eventually(|| {
            self.child
                .try_wait()
                .unwrap()
                .ok_or("it still runs".to_owned())
        });
        self.collectors
            .drain(..)
            .for_each(|thread| thread.join().unwrap());
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if thread::panicking() {
            eprintln!("its log:\n{}", self.log());
        }
    }
}

fn collect(source: impl Read + Send + 'static, text: Arc<Mutex<String>>) -> JoinHandle<()> {
    thread::spawn(move || {
        for line in BufReader::new(source).lines().map_while(Result::ok) {
            text.lock().push_str(&(line + "\n"));
        }
    })
}

/// A running `plils run`.
pub struct Reader {
    pub process: Process,
    pub address: SocketAddr,
}

impl Reader {
    /// Serves the site in `folder` on a free port.
    pub fn start(folder: &Path, arguments: &str) -> Self {
        Self::start_with(Command::new(env!("CARGO_BIN_EXE_plils")), folder, arguments)
    }

    pub fn start_with(mut command: Command, folder: &Path, arguments: &str) -> Self {
        command
            .current_dir(folder)
            .args(["run", ".", "--listen", "127.0.0.1:0"]);
        let process = Process::start(command.args(arguments.split_whitespace()));
        let address = process
            .logs("http://")
            .trim_end_matches('/')
            .parse()
            .unwrap();
        Self { process, address }
    }
}
