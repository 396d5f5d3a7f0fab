//! nginx with its answer in a file, which can be large and can change between rows.

use std::net::{IpAddr, SocketAddr};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Port, Process, eventually};

/// nginx refuses a POST to a file with 405, and fetches an error page with GET.
const CONFIG: &str = "
    daemon off; master_process off; pid pid; events {}
    http {
        access_log off; keepalive_requests 1000000000; default_type application/json;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
        uwsgi_temp_path .; scgi_temp_path .;
        output_buffers 1 256k;
        server { listen ADDRESS; root .; error_page 405 =200 $uri; }
    }
";

pub struct FileServer {
    pub port: Port,
    _process: Process,
    dir: TempDir,
}

impl FileServer {
    pub async fn start(host: IpAddr) -> Self {
        let (port, dir) = (Port::claim(), TempDir::new().unwrap());
        let address = SocketAddr::new(host, port.number).to_string();
        let config = CONFIG.replace("ADDRESS", &address);
        std::fs::write(dir.path().join("config"), config).unwrap();
        let options = ["-e", "stderr", "-c", "config", "-p"];
        let _process = Process::spawn(Command::new("nginx").args(options).arg(dir.path()));
        let pid_file = async || dir.path().join("pid").metadata().ok();
        eventually("nginx to listen", pid_file).await;
        Self {
            port,
            _process,
            dir,
        }
    }

    /// Sets the reply of the MCP server at `/mcp`, and that of the router at `/route`.
    pub fn answer_with(&self, answer: &str) {
        let routed = format!(r#"{{"response":{answer},"error":null}}"#);
        for (name, body) in [("mcp", answer), ("route", &routed)] {
            std::fs::write(self.dir.path().join(name), body).unwrap();
        }
    }
}
