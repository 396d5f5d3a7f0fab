use super::*;

async fn page(kind: &'static str, content: impl Into<Vec<u8>>) -> (Backend, Value) {
    let server = Backend::fixed(([("Content-Type", kind)], content.into())).await;
    let input = json!({ "url": server.url("/") });
    (server, input)
}

#[tokio::test]
async fn a_page_becomes_its_text() {
    let (_node, _, ada) = start().await;
    let html = "<head><style>p{color:red}</style></head><script>hidden()</script>\
        <h1>Tides</h1><p>High &amp; low<table><tr><td>Monday<td>06:12<tr><td>Tuesday<td>07:01</table>";
    let (_server, input) = page("text/html", html).await;
    let read = text(&invoke(&ada, "web_scraper", input).await);
    for part in ["Tides", "High & low", "Monday 06:12\nTuesday 07:01"] {
        assert!(read.contains(part), "{read}");
    }
    assert!(!read.contains(['<', '{', '(']), "{read}");

    for (kind, content, expected) in [
        ("text/html; charset=ISO-8859-1", &b"<p>caf\xe9"[..], "café"),
        (
            "text/html",
            b"<meta charset=\"shift_jis\"><p>\x93\xfa\x96\x7b",
            "日本",
        ),
        ("text/plain", b"a <b> c", "a <b> c"),
    ] {
        let (_server, input) = page(kind, content).await;
        assert_eq!(invoke(&ada, "web_scraper", input).await, expected);
    }
}

#[tokio::test]
async fn what_is_too_long_is_cut_and_what_is_no_page_is_refused() {
    let (_node, _, ada) = start().await;
    let (_server, input) = page("text/plain", "é".repeat(3 << 20)).await;
    let read = text(&invoke(&ada, "web_scraper", input).await);
    assert!(read.chars().count() < 100_100 && read.ends_with("left out.]"));

    let nested = "<blockquote><ul><li>".repeat(80) + "deep";
    let (_server, input) = page("text/html", nested).await;
    assert!(text(&invoke(&ada, "web_scraper", input).await).contains("deep"));
    for (kind, content, cause) in [
        ("image/png", String::new(), "image/png"),
        ("text/html", "<span>".repeat(20_000), "nests"),
    ] {
        let (_server, input) = page(kind, content).await;
        let message = invoke_refused(&ada, 502, "web_scraper", input).await;
        assert!(message.contains(cause), "{message}");
    }
    for input in [NONE, json!({ "url": "file:///notes" })] {
        assert!(
            invoke_refused(&ada, 400, "web_scraper", input)
                .await
                .contains("url")
        );
    }
}
