"""Steers schemathesis's requests at things that exist, which random ids never name."""

import json
import os
import zlib

import schemathesis

# Ids by the name of the field that takes them. A path's `{id}` is known by the segment before it.
KNOWN = json.loads(os.environ["KNOWN_IDS"])


@schemathesis.hook
def before_call(context: object, case: schemathesis.Case, kwargs: object) -> None:
    body = case.body if isinstance(case.body, dict) else {}
    # An agent with a model would call it, from a task or a heartbeat.
    for name in ("modelProvider", "modelBaseUrl", "modelApiKey"):
        body.pop(name, None)

    parts = (case.path_parameters or {}, case.query or {}, body)
    if case.method == "DELETE" or zlib.crc32(ascii(parts).encode()) % 4 == 0:
        return
    kind = case.path.partition("/{id}")[0].rpartition("/")[2]
    for part in parts:
        for name, value in part.items():
            if isinstance(value, str):
                part[name] = KNOWN.get(kind if name == "id" else name, value)
