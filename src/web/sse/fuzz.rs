use bytes::Bytes;

use super::{Event, Splitter};
use crate::fuzz::{Input, Parser, chunks, seeds};

/// However a stream is cut, its events are those that the HTML standard finds in the whole.
pub const EVENTS: Parser = Parser {
    check: |bytes| {
        let mut input = Input(bytes);
        let (cuts, stream) = (input.byte(), String::from_utf8_lossy(input.0));
        let expected = by_the_standard(&stream);
        assert_eq!(read([stream.as_bytes()].into_iter()), expected);
        assert_eq!(read(chunks(stream.as_bytes(), cuts)), expected);
        for Message { data, .. } in expected {
            assert_eq!(Event::new("message", &data).data(), data);
        }
    },
    seeds: || {
        seeds(&[
            "\0event: a\nid: 1\ndata: x\ndata\ndata:  y\n\n: alive\ndata:z\n\n",
            "\x21\u{feff}data: é\r\n\r\n: alive\r\nid\rdata: 2\r\r",
            "\0: alive\n\u{feff}data: 1\ndata: 2\n\n\u{feff}data: 3\n\n",
        ])
    },
    words: "data: event: id: : \r\n \n\n \r \u{feff}",
};

#[derive(Debug, Default, PartialEq)]
pub struct Message {
    name: Option<Vec<u8>>,
    id: Option<Vec<u8>>,
    pub data: Bytes,
}

/// The events that hold data.
pub fn read<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Message> {
    let (mut splitter, mut events) = (Splitter::default(), Vec::new());
    for chunk in chunks {
        splitter.buffer.extend_from_slice(chunk);
        events.extend(std::iter::from_fn(|| splitter.next()));
    }
    events.retain(|event| event.field("data").is_some());
    let message = |event: &Event| Message {
        name: event.field("event").map(Vec::from),
        id: event.field("id").map(Vec::from),
        data: event.data(),
    };
    events.iter().map(message).collect()
}

fn by_the_standard(stream: &str) -> Vec<Message> {
    let stream = stream.strip_prefix('\u{feff}').unwrap_or(stream);
    let stream = stream.replace("\r\n", "\n").replace('\r', "\n");
    let (mut messages, mut next, mut data) = (Vec::new(), Message::default(), Vec::new());
    for line in stream
        .split_inclusive('\n')
        .filter_map(|it| it.strip_suffix('\n'))
    {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => data.push(value),
            "event" => next.name = Some(value.into()),
            "id" => next.id = Some(value.into()),
            _ if line.is_empty() => {
                next.data = data.join("\n").into();
                let message = std::mem::take(&mut next);
                messages.extend((!std::mem::take(&mut data).is_empty()).then_some(message));
            }
            _ => {}
        }
    }
    messages
}
