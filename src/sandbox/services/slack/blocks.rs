//! Block Kit: checking a message's blocks, and the mrkdwn that stands for them as its text.

use serde_json::Value;

const MAX_BLOCKS: usize = 50;

/// Each type of block, and the fields of which it needs one.
const TYPES: [(&str, &[&str]); 13] = [
    ("rich_text", &["elements"]),
    ("markdown", &["text"]),
    ("section", &["text", "fields"]),
    ("header", &["text"]),
    ("divider", &[]),
    ("image", &["image_url", "slack_file"]),
    ("context", &["elements"]),
    ("context_actions", &["elements"]),
    ("actions", &["elements"]),
    ("input", &["element"]),
    ("file", &["external_id", "file_id"]),
    ("video", &["video_url"]),
    ("table", &["rows"]),
];

/// Says what is wrong with `blocks`, if anything is.
pub fn check(blocks: &Value) -> Result<(), String> {
    let blocks = blocks.as_array().ok_or("blocks must be a list")?;
    if blocks.len() > MAX_BLOCKS {
        return Err(format!("a message has at most {MAX_BLOCKS} blocks"));
    }
    for (place, block) in blocks.iter().enumerate() {
        let Some((kind, needs)) = TYPES.iter().find(|(kind, _)| block["type"] == *kind) else {
            return Err(format!("blocks[{place}] has no known type"));
        };
        if !needs.is_empty() && needs.iter().all(|field| block[field].is_null()) {
            let needs = needs.join(" or ");
            return Err(format!("blocks[{place}], of type {kind}, needs {needs}"));
        }
    }
    Ok(())
}

pub fn mrkdwn(blocks: &Value) -> String {
    join(blocks, "\n", block)
}

fn join(list: &Value, separator: &str, write: impl Fn(&Value) -> String) -> String {
    let items = list.as_array().into_iter().flatten();
    let parts: Vec<_> = items.map(write).filter(|part| !part.is_empty()).collect();
    parts.join(separator)
}

/// A string, or the string in a text object.
fn text(value: &Value) -> &str {
    let text = value.as_str().or(value["text"].as_str());
    text.unwrap_or_default()
}

fn block(block: &Value) -> String {
    match text(&block["type"]) {
        "rich_text" => join(&block["elements"], "\n", paragraph),
        "section" => {
            let fields = join(&block["fields"], "\n", |field| text(field).into());
            let whole = format!("{}\n{fields}", text(&block["text"]));
            whole.trim_matches('\n').into()
        }
        "header" => format!("*{}*", text(&block["text"])),
        "divider" => "---".into(),
        "context" | "actions" => join(&block["elements"], " ", |item| text(&item["text"]).into()),
        "table" => join(&block["rows"], "\n", |row| join(row, " | ", self::block)),
        "image" => text(&block["alt_text"]).into(),
        "video" => text(&block["title"]).into(),
        "input" => text(&block["label"]).into(),
        _ => text(&block["text"]).into(),
    }
}

fn paragraph(element: &Value) -> String {
    let spans = || join(&element["elements"], "", span);
    match text(&element["type"]) {
        "rich_text_preformatted" => format!("```{}```", spans()),
        "rich_text_quote" => format!(">{}", spans().replace('\n', "\n>")),
        "rich_text_list" => {
            let items = element["elements"].as_array().into_iter().flatten();
            let lines = items.zip(1..).map(|(item, number)| {
                if element["style"] == "ordered" {
                    format!("{number}. {}", paragraph(item))
                } else {
                    format!("• {}", paragraph(item))
                }
            });
            lines.collect::<Vec<_>>().join("\n")
        }
        _ => spans(),
    }
}

fn span(element: &Value) -> String {
    let field = |name: &str| text(&element[name]);
    let plain = match field("type") {
        "user" => format!("<@{}>", field("user_id")),
        "channel" => format!("<#{}>", field("channel_id")),
        "usergroup" => format!("<!subteam^{}>", field("usergroup_id")),
        "broadcast" => format!("<!{}>", field("range")),
        "emoji" => format!(":{}:", field("name")),
        "link" if field("text").is_empty() => format!("<{}>", field("url")),
        "link" => format!("<{}|{}>", field("url"), field("text")),
        "date" => field("fallback").into(),
        _ => field("text").into(),
    };
    [
        ("code", '`'),
        ("bold", '*'),
        ("italic", '_'),
        ("strike", '~'),
    ]
    .into_iter()
    .filter(|(style, _)| element["style"][style] == true)
    .fold(plain, |inner, (_, mark)| format!("{mark}{inner}{mark}"))
}
