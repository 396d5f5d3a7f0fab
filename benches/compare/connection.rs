//! A blocking HTTP/1.1 client that does as little as it can, so that it measures the server.
//!
//! Requests are prepared once, and a body is compared where it was read, never collected.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::support::PATIENCE;

/// Few system calls for a large body, yet small enough to stay in the CPU's cache.
const BUFFER: usize = 256 * 1024;

pub struct Connection {
    stream: BufReader<TcpStream>,
    line: Vec<u8>,
}

impl Connection {
    pub fn open(port: u16) -> Self {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self {
            stream: BufReader::with_capacity(BUFFER, stream),
            line: Vec::new(),
        }
    }

    pub fn write(&mut self, request: &[u8]) {
        self.stream.get_mut().write_all(request).unwrap();
    }

    /// Reads a reply: true for 200 with exactly `expected`, false for 204. Any other ends the run.
    pub fn read(&mut self, expected: &[u8]) -> bool {
        let found = match self.read_line().get(9..12) {
            Some(b"200") => true,
            Some(b"204") => false,
            _ => self.fail(),
        };
        let (length, mut chunked) = self.read_headers();
        if found {
            let mut rest = self.consume(expected, length);
            while chunked {
                let length = number(self.read_line(), 16);
                rest = self.consume(rest, length);
                self.read_line();
                chunked = length > 0;
            }
            assert!(rest.is_empty(), "the body is too short");
        }
        found
    }

    /// Reads a reply of a stated length, whose body cannot be foreseen. A failure ends the run.
    #[cfg(feature = "sandbox")]
    pub fn read_success(&mut self) -> Vec<u8> {
        if self.read_line().get(9) != Some(&b'2') {
            self.fail();
        }
        let mut body = vec![0; self.read_headers().0];
        std::io::Read::read_exact(&mut self.stream, &mut body).unwrap();
        body
    }

    /// The body's length, and whether it is chunked instead.
    fn read_headers(&mut self) -> (usize, bool) {
        let (mut length, mut chunked) = (0, false);
        while let line @ [_, _, _, ..] = self.read_line() {
            if let Some(value) = value_of(line, b"content-length:") {
                length = number(value, 10);
            }
            chunked |= value_of(line, b"transfer-encoding:").is_some();
        }
        (length, chunked)
    }

    fn read_line(&mut self) -> &[u8] {
        self.line.clear();
        let read = self.stream.read_until(b'\n', &mut self.line).unwrap();
        assert_ne!(read, 0, "the node closed the connection");
        &self.line
    }

    /// Checks the next `length` bytes against the start of `expected`, and returns what is left of it.
    fn consume<'a>(&mut self, expected: &'a [u8], length: usize) -> &'a [u8] {
        let split = expected.split_at_checked(length);
        let (mut wanted, rest) = split.expect("the body is too long");
        while !wanted.is_empty() {
            let buffered = self.stream.fill_buf().unwrap();
            let count = buffered.len().min(wanted.len());
            assert_ne!(count, 0, "the node closed the connection");
            assert!(buffered[..count] == wanted[..count], "the body differs");
            self.stream.consume(count);
            wanted = &wanted[count..];
        }
        rest
    }

    fn fail(&self) -> ! {
        let reply = [&self.line, self.stream.buffer()].concat();
        panic!(
            "unexpected reply: {:.1000}",
            String::from_utf8_lossy(&reply)
        );
    }
}

fn value_of<'a>(line: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    let (start, value) = line.split_at_checked(name.len())?;
    (start.last() == name.last() && start.eq_ignore_ascii_case(name)).then_some(value)
}

fn number(digits: &[u8], radix: u32) -> usize {
    usize::from_str_radix(str::from_utf8(digits.trim_ascii()).unwrap(), radix).unwrap()
}
