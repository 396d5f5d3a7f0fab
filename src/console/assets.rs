//! The console's files, built into the binary.

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header;
use ring::digest::{SHA256, digest};

use crate::web::Problem;

const PAGE: &str = include_str!("web/index.html");

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("web/", $name))),)*] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "app.js",
    "console.css",
    "format.js",
    "graph.js",
    "hooks.js",
    "icon.svg",
    "pages/agents.js",
    "pages/mesh.js",
    "pages/sandboxes.js",
    "pages/services.js",
    "pages/sign-in.js",
    "pages/terminals.js",
    "pages/trial.js",
    "pages/workflows.js",
    "ui.js",
    "vendor/LICENSES.txt",
    "vendor/addon-fit.js",
    "vendor/dagre.js",
    "vendor/hooks.js",
    "vendor/htm.js",
    "vendor/preact.js",
    "vendor/xterm.css",
    "vendor/xterm.js",
];

pub async fn page() -> Response {
    // The one inline script. The terminal needs inline styles.
    let import_map = PAGE.split_once(r#"<script type="importmap">"#);
    let import_map = import_map.and_then(|(_, rest)| rest.split("</script>").next());
    let hash = BASE64_STANDARD.encode(digest(&SHA256, import_map.unwrap_or("").as_bytes()));
    let policy = format!(
        "default-src 'self'; script-src 'self' 'sha256-{hash}'; style-src 'self' 'unsafe-inline'; \
         object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let fields = [
        ("content-security-policy", policy.as_str()),
        ("cross-origin-opener-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
    ];
    (fields, serve("text/html; charset=utf-8", PAGE)).into_response()
}

pub async fn file(Path(name): Path<String>) -> Result<Response, Problem> {
    let found = FILES.iter().find(|(known, _)| *known == name);
    let (_, content) = found.ok_or_else(|| Problem::not_found("the console has no such file"))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    Ok(serve(kind, content))
}

fn serve(kind: &'static str, content: &'static str) -> Response {
    let fields = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (fields, content).into_response()
}
