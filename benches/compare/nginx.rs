//! The backend: nginx, as an MCP server at `/mcp` and as a router at `/route`.

use std::net::{IpAddr, SocketAddr};
use std::process::Command;

use tempfile::TempDir;

use crate::calls::ANSWER;
use crate::support::{Port, Process, eventually};

#[derive(Clone, Copy)]
pub enum Answers {
    /// [`ANSWER`], from memory, which costs nginx the least.
    Fixed,
    /// From a file, which can be large and can change between rows.
    FromFile,
}

pub struct Nginx {
    pub port: Port,
    _process: Process,
    dir: TempDir,
}

impl Nginx {
    pub async fn start(host: IpAddr, answers: Answers) -> Self {
        let (port, dir) = (Port::claim(), TempDir::new().unwrap());
        let address = SocketAddr::new(host, port.number);
        let routes = match answers {
            Answers::Fixed => replies(ANSWER)
                .map(|(name, body)| format!("location = /{name} {{ return 200 '{body}'; }}"))
                .concat(),
            // nginx refuses a POST to a file with 405, and fetches an error page with GET.
            Answers::FromFile => "root .; error_page 405 =200 $uri;".into(),
        };
        let config = format!(
            "daemon off; master_process off; pid pid; events {{ worker_connections 1000; }}
            http {{
                access_log off; keepalive_requests 1000000000; default_type application/json;
                client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
                uwsgi_temp_path .; scgi_temp_path .;
                output_buffers 1 256k;
                server {{ listen {address}; {routes} }}
            }}"
        );
        std::fs::write(dir.path().join("config"), config).unwrap();
        let options = ["-e", "stderr", "-c", "config", "-p"];
        let mut process = Process::spawn(Command::new("nginx").args(options).arg(dir.path()));
        eventually("nginx to listen", async || {
            process.assert_running();
            // It writes this file once it has bound its port.
            dir.path().join("pid").exists().then_some(())
        })
        .await;
        let nginx = Self {
            port,
            _process: process,
            dir,
        };
        nginx.answer_with(ANSWER);
        nginx
    }

    /// Sets what [`Answers::FromFile`] gives.
    pub fn answer_with(&self, answer: &str) {
        for (name, body) in replies(answer) {
            std::fs::write(self.dir.path().join(name), body).unwrap();
        }
    }
}

fn replies(answer: &str) -> [(&'static str, String); 2] {
    let routed = format!(r#"{{"response":{answer},"error":null}}"#);
    [("mcp", answer.into()), ("route", routed)]
}
