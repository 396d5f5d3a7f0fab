//! Dressing a lone call for a server that speaks only MCP 2026-07-28.

use parking_lot::Mutex;

use super::{Ask, Attempt};
use crate::web::Problem;
use crate::web::mcp::{self, HEADER_MISMATCH, Outline, mirror};

/// The server's tools, as last listed.
#[derive(Default)]
pub struct Tools(Mutex<mirror::Tools>);

/// Whether a request states its version in `_meta`.
pub fn names_version(message: &[u8]) -> bool {
    memchr::memmem::find(message, b"protocolVersion").is_some()
        && Outline::parse(message).is_some_and(|request| request.params.meta.version.is_some())
}

pub async fn attempt(tools: &Tools, ask: &Ask) -> Result<Attempt, Problem> {
    let send = async || {
        let dressed = tools.dress(ask.clone())?;
        dressed.judge(dressed.post().await?).await
    };
    match send().await? {
        Attempt::Refused(refusal) if refusal.code() == Some(HEADER_MISMATCH) => {
            let list = |request| async {
                let reply = tools.dress(ask.aside(request))?.answer().await?;
                Ok(reply.into_body())
            };
            let listed = mirror::Tools::list(list).await?;
            *tools.0.lock() = listed;
            send().await
        }
        attempt => Ok(attempt),
    }
}

impl Tools {
    fn dress(&self, mut ask: Ask) -> Result<Ask, Problem> {
        ask.message = mcp::with_metadata(&ask.message)?;
        let request = Outline::parse(&ask.message).unwrap_or_default();
        ask.fields.extend(self.0.lock().headers(&request));
        Ok(ask)
    }
}
