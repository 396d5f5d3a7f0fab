//! Calls by wrk with any headers and any size of answer, each of them timed.

use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::PATIENCE;

pub const CLIENT_HEADERS: [(&str, &str); 2] = [
    ("Accept", "application/json, text/event-stream"),
    ("MCP-Protocol-Version", "2025-11-25"),
];

/// Keeps its own times, because wrk adds estimated samples to those that it measures.
const SCRIPT: &str = r#"
local ffi = require("ffi")
ffi.cdef("int clock_gettime(int, long *);")
local MONOTONIC, clock = 1, ffi.new("long[2]")
local function contents(name) return assert(io.open(name)):read("*a") end
local answer, last, worker = contents("answer")

wrk.method, wrk.body = "POST", contents("call")
wrk.headers["Content-Type"] = "application/json"
times, fault = {}, ""

function response(status, _, body)
  if status ~= 200 or body ~= answer then fault = status .. " " .. body:sub(1, 500) end
  ffi.C.clock_gettime(MONOTONIC, clock)
  local now = tonumber(clock[0]) * 1e3 + tonumber(clock[1]) / 1e6
  if last then times[#times + 1] = now - last end
  last = now
end

function setup(thread) worker = thread end

function done(summary)
  local e, all, sum = summary.errors, worker:get("times"), 0
  assert(worker:get("fault") == "", "wrong answer: " .. worker:get("fault"))
  assert(e.connect + e.read + e.write + e.timeout == 0, "socket errors")
  if #all < 2 then return print("too few answers") end
  table.sort(all)
  for _, time in ipairs(all) do sum = sum + time end
  print("timing", #all / sum * 1e3, all[math.ceil(#all * 0.5)], all[math.ceil(#all * 0.99)])
end
"#;

pub struct Target {
    url: String,
    headers: Vec<String>,
}

/// The percentiles are milliseconds between answers, which on one connection is the time of a call.
pub struct Timing {
    pub per_second: f64,
    pub median: f64,
    pub p99: f64,
}

impl Target {
    pub fn lone(url: &str) -> Self {
        Self {
            url: url.into(),
            headers: Vec::new(),
        }
    }

    pub fn client(url: &str) -> Self {
        let headers = CLIENT_HEADERS.map(|(name, value)| format!("{name}: {value}"));
        Self {
            url: url.into(),
            headers: headers.into(),
        }
    }

    pub fn in_session(mut self, id: &str) -> Self {
        self.headers.push(format!("Mcp-Session-Id: {id}"));
        self
    }

    /// Repeats `call` for `length`, in whole seconds, or longer if that gives under three answers.
    /// Any reply but `answer` ends the run.
    pub fn load(&self, call: &str, answer: &str, connections: u32, length: Duration) -> Timing {
        let dir = TempDir::new().unwrap();
        for (name, contents) in [("script", SCRIPT), ("call", call), ("answer", answer)] {
            std::fs::write(dir.path().join(name), contents).unwrap();
        }
        let mut wrk = Command::new("wrk");
        wrk.current_dir(&dir)
            .args(["-t1", "--timeout=10s", "--script=script"])
            .arg(format!("-c{connections}"))
            .arg(format!("-d{}s", length.as_secs().max(1)))
            .args(self.headers.iter().flat_map(|header| ["--header", header]));
        let output = wrk.arg(&self.url).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        if printed.contains("too few answers") && length < PATIENCE {
            return self.load(call, answer, connections, length * 3);
        }
        let Some((_, figures)) = printed.split_once("\ntiming") else {
            panic!("calls to {} failed: {output:#?}", self.url);
        };
        let mut figures = figures.split_whitespace();
        let mut next = || figures.next().unwrap().parse().unwrap();
        Timing {
            per_second: next(),
            median: next(),
            p99: next(),
        }
    }
}
