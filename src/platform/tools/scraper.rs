//! The built-in `web_scraper`: a page's text.

use std::io::{self, Read};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use encoding_rs::Encoding;
use http::{Method, header};
use regex_lite::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::fetch::{Call, Page, charset, fetch};
use super::redactor::Redactor;
use super::{Builtin, Invocation};
use crate::platform::Platform;
use crate::platform::api::{Error, Result};
use crate::web::json;

const MAX_PAGE: usize = 2 << 20;
const MAX_CHARACTERS: usize = 100_000;
const MAX_DEPTH: usize = 256;
const MAX_ELEMENTS: usize = 500_000;

/// Parsing deep nesting takes quadratic time.
const MAX_PARSING: Duration = Duration::from_secs(5);

/// Wide enough that a paragraph is one line.
const WIDTH: usize = 10_000;

static CONVERSIONS: Semaphore = Semaphore::const_new(2);

static TABLE_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)<(?:table|tr|(t[dh]))([\s>])").expect("a valid pattern"));

pub const WEB_SCRAPER: Builtin = Builtin {
    name: "web_scraper",
    description: "Fetches a web page and returns its text.",
    parameters: || {
        let url = json!({ "type": "string", "description": "The page's http or https URL" });
        json!({ "type": "object", "properties": { "url": url }, "required": ["url"] })
    },
    is_offered: Builtin::always,
    call: |platform, arguments, by| Box::pin(scrape(platform, arguments, by)),
};

#[derive(Deserialize)]
struct Arguments {
    url: String,
}

async fn scrape(platform: &Platform, arguments: Value, by: &Invocation) -> Result<Value> {
    let Arguments { url } = json::convert(arguments)?;
    let mut call = Call::new(Method::GET, &url)?;
    call.set_header(header::ACCEPT, "text/html, text/plain;q=0.9, */*;q=0.5")?;
    let page = fetch(platform, call, &Redactor::default(), MAX_PAGE).await?;
    // A principal has one place in the queue, however many pages it has fetched.
    let place = format!("pages of {}", by.owner.key());
    let turn = (
        platform.locks.acquire_here(&place).await,
        CONVERSIONS.acquire().await,
    );
    let converted = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        text_of(&page)
    });
    let failed = |_| Error::bad_gateway("the page could not be turned into text");
    Ok(converted.await.map_err(failed)??.into())
}

fn text_of(page: &Page) -> Result<String> {
    let kind = &page.content_type;
    let start = &page.content[..page.content.len().min(1024)];
    let start = String::from_utf8_lossy(start).to_ascii_lowercase();
    let is_text = |part| kind.contains(part);
    let mut text = if is_text("html") || kind.is_empty() && start.trim_start().starts_with('<') {
        let in_markup = || charset(&start).map(Encoding::output_encoding);
        render(&page.decode(charset(kind).or_else(in_markup))).map_err(|error| {
            Error::bad_gateway(format_args!("the page could not be read: {error}"))
        })?
    } else if kind.is_empty() || ["text/", "json", "/xml", "+xml"].into_iter().any(is_text) {
        page.text()
    } else {
        return Err(Error::bad_gateway(format_args!(
            "the page is {kind:.100}, not text"
        )));
    };
    let end = text.char_indices().nth(MAX_CHARACTERS).map(|(at, _)| at);
    text.truncate(end.unwrap_or(text.len()));
    if end.is_some() || page.is_cut {
        text.push_str("\n\n[The rest of the page is left out.]");
    }
    Ok(text)
}

fn render(html: &str) -> anyhow::Result<String> {
    // Laying a table out takes rows times columns. A line for each row reads better, too.
    let html = TABLE_TAG.replace_all(html, |tag: &Captures| match tag.get(1) {
        Some(_cell) => format!(" <wbr{}", &tag[2]),
        None => format!("<br{}", &tag[2]),
    });
    let config = html2text::config::plain_no_decorate().allow_width_overflow();
    let dom = config.parse_html(Hurried(html.as_bytes(), Instant::now() + MAX_PARSING))?;
    let (mut open, mut elements) = (vec![(dom.document.clone(), 0)], 0);
    while let Some((node, depth)) = open.pop() {
        elements += 1;
        anyhow::ensure!(depth <= MAX_DEPTH, "it nests over {MAX_DEPTH} deep");
        anyhow::ensure!(elements <= MAX_ELEMENTS, "it has too many elements");
        let children = node.children.borrow();
        open.extend(children.iter().map(|child| (child.clone(), depth + 1)));
    }
    let text = config.render_to_string(config.dom_to_render_tree(&dom)?, WIDTH)?;
    Ok(text.trim().to_owned())
}

/// Input that fails at a deadline, which stops its parser.
struct Hurried<'a>(&'a [u8], Instant);

impl Read for Hurried<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.1 {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.0.read(buffer)
    }
}
