//! The backend: nginx with a fixed answer, as an MCP server at `/mcp` and as a router at `/route`.

use std::net::{IpAddr, SocketAddr};
use std::process::Command;

use tempfile::TempDir;

use crate::calls::ANSWER;
use crate::support::{Port, Process, eventually};

pub struct Nginx {
    pub port: Port,
    _process: Process,
    _dir: TempDir,
}

impl Nginx {
    pub async fn start(host: IpAddr) -> Self {
        let (port, dir) = (Port::claim(), TempDir::new().unwrap());
        let address = SocketAddr::new(host, port.number);
        let config = format!(
            r#"
            daemon off;
            master_process off;
            pid nginx.pid;
            events {{ worker_connections 1000; }}
            http {{
                access_log off;
                keepalive_requests 1000000000;
                default_type application/json;
                client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
                uwsgi_temp_path .; scgi_temp_path .;
                server {{
                    listen {address};
                    location = /mcp {{ return 200 '{ANSWER}'; }}
                    location = /route {{ return 200 '{{"response":{ANSWER},"error":null}}'; }}
                }}
            }}
            "#
        );
        std::fs::write(dir.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        let mut process = Process::spawn(command.arg(dir.path()));
        eventually("nginx to listen", async || {
            process.assert_running();
            // It writes this file once it has bound its port.
            dir.path().join("nginx.pid").exists().then_some(())
        })
        .await;
        Self {
            port,
            _process: process,
            _dir: dir,
        }
    }
}
