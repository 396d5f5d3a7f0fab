//! Images that messages name by URL.
//!
//! A server on the operator's network would fetch a URL from there, where the outbound guard does
//! not reach. So only a provider's own service is given one, and any other gets the image itself.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use tokio::time::{Instant, timeout_at};

use super::Model;
use crate::platform::Platform;
use crate::platform::api::{Error, Result};
use crate::platform::sessions::Message;
use crate::platform::tools::fetch::{Call, fetch};
use crate::platform::tools::redactor::Redactor;

/// For all the images of one run.
const MAX_IMAGES: usize = 32;
const MAX_BYTES: usize = 10 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

/// The `data` URL of each that has been fetched.
#[derive(Default)]
pub struct Images {
    inline: HashMap<String, String>,
    attempts: usize,
    bytes: usize,
}

impl Images {
    /// The last `new` of `messages` must have all of theirs. Earlier ones get what room is left.
    pub(in crate::platform) async fn fetch(
        platform: &Platform,
        model: &Model,
        messages: &[Message],
        new: usize,
    ) -> Result<Self> {
        let (mut images, deadline) = (Self::default(), Instant::now() + TIMEOUT);
        if !model.is_self_hosted {
            return Ok(images);
        }
        for (age, message) in messages.iter().rev().enumerate() {
            for url in &message.images {
                match Box::pin(images.add(platform, url, deadline)).await {
                    Err(error) if age < new => {
                        let cause = format_args!("cannot fetch an image_url: {error}");
                        return Err(Error::new(error.status, cause));
                    }
                    _ => {}
                }
            }
        }
        Ok(images)
    }

    pub(super) fn inline<'a>(&'a self, url: &'a str) -> Option<&'a str> {
        match url.starts_with("data:") {
            true => Some(url),
            false => self.inline.get(url).map(String::as_str),
        }
    }

    async fn add(&mut self, platform: &Platform, url: &str, deadline: Instant) -> Result<()> {
        if self.inline(url).is_some() {
            return Ok(());
        }
        let excess = || {
            let limit = MAX_BYTES >> 20;
            Error::bad_request(format_args!(
                "a run may fetch {MAX_IMAGES} images and {limit} MiB"
            ))
        };
        self.attempts += 1;
        if self.attempts > MAX_IMAGES {
            return Err(excess());
        }
        let (call, secrets) = (Call::new(Method::GET, url)?, Redactor::default());
        let page = fetch(platform, call, &secrets, MAX_BYTES - self.bytes);
        let late = |_| Error::bad_gateway(format_args!("no answer within {TIMEOUT:?}"));
        let page = timeout_at(deadline, page).await.map_err(late)??;
        if page.is_cut {
            return Err(excess());
        }
        let kind = page.content_type.split(';').next().unwrap_or_default();
        if !kind.starts_with("image/") {
            let fault = format_args!("its Content-Type is {kind:.100?}, not an image's");
            return Err(Error::bad_request(fault));
        }
        self.bytes += page.content.len();
        let content = BASE64_STANDARD.encode(&page.content);
        (self.inline).insert(url.to_owned(), format!("data:{kind};base64,{content}"));
        Ok(())
    }
}
