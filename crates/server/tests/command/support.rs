use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

pub(crate) const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/demo");

pub(crate) fn paidup(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_paidup"));
    command.args(arguments);
    command
}

/// Whether it succeeded, its output and its errors.
pub(crate) fn run(command: &mut Command) -> (bool, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.success(),
        text(output.stdout),
        text(output.stderr),
    )
}

/// A `paidup serve`, which is killed with no warning when dropped.
pub(crate) struct Server {
    process: Child,
    url: String,
    client: reqwest::Client,
}

impl Server {
    pub(crate) fn start(data_dir: &Path, flags: &[&str]) -> Self {
        let mut command = paidup(&["serve", "--listen", "127.0.0.1:0", "--spot-check", "0"]);
        command.args(flags).arg("--data-dir").arg(data_dir);
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let url =
            log.find_map(|line| Some(line.unwrap().split_once("listening on ")?.1.to_owned()));
        std::thread::spawn(move || log.for_each(drop));
        Self {
            process,
            url: url.expect("the server did not start"),
            client: reqwest::Client::new(),
        }
    }

    pub(crate) fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    #[cfg(unix)]
    pub(crate) fn terminate(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
    }

    #[cfg(unix)]
    pub(crate) fn wait(mut self) -> std::process::ExitStatus {
        self.process.wait().unwrap()
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) async fn call(
        &self,
        method: Method,
        route: &str,
        body: impl ToString,
    ) -> (u16, Value) {
        let request = self.request(method, &format!("/paidup/v1{route}"));
        let response = request.body(body.to_string()).send().await.unwrap();
        let status = response.status().as_u16();
        let kind = if status < 400 {
            "application/json"
        } else {
            "application/problem+json"
        };
        assert_eq!(response.headers()["content-type"], kind);
        (status, response.json().await.unwrap())
    }

    pub(crate) async fn post(&self, route: &str, body: impl ToString) -> Value {
        let (status, value) = self.call(Method::POST, route, body).await;
        assert_eq!(status, 200, "{value}");
        value
    }

    pub(crate) async fn get(&self, route: &str) -> Value {
        let (status, value) = self.call(Method::GET, route, "").await;
        assert_eq!(status, 200, "{value}");
        value
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
