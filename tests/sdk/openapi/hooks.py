"""Steers schemathesis's requests at things that exist, which random ids never name."""

import json
import os
import zlib

import schemathesis

# Good values, by the field that takes them. A path's `{id}` is known by the segment before it.
KNOWN = json.loads(os.environ["KNOWN_VALUES"])


@schemathesis.hook
def before_call(context: object, case: schemathesis.Case, kwargs: object) -> None:
    body = case.body if isinstance(case.body, dict) else {}
    # An agent with a model would call it, from a task or a heartbeat.
    for name in ("modelProvider", "modelBaseUrl", "modelApiKey"):
        body.pop(name, None)

    path = case.path_parameters or {}
    if case.method == "DELETE":
        # schemathesis learns ids from replies, and would soon have deleted all the known things.
        path.update({name: "spared" for name, value in path.items() if value in KNOWN.values()})
        return

    parts = (path, case.query or {}, body)
    if zlib.crc32(ascii(parts).encode()) % 4 == 0:
        return
    kind = case.path.partition("/{id}")[0].rpartition("/")[2]
    for part in parts:
        for name, value in part.items():
            known = KNOWN.get(kind if name == "id" else name)
            if known and type(known) is type(value):
                part[name] = known
