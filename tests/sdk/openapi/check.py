"""Starts a node, validates its OpenAPI document, and runs schemathesis on it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import requests
from openapi_spec_validator import validate

HERE = Path(__file__).resolve().parent
URL = "http://127.0.0.1:9002"
CONFIG = {"embeddings": "none", "rate_limit": 0}


def wait_for_document() -> dict[str, Any]:
    deadline = time.monotonic() + 60
    while True:
        try:
            return requests.get(f"{URL}/openapi.json", timeout=60).json()
        except requests.ConnectionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def furnish(session: requests.Session) -> dict[str, object]:
    """Makes one of each thing that the API keeps, and returns their ids for hooks.py."""
    known = {}

    def make(field: str, path: str, **body: object) -> str:
        reply = session.post(URL + path, json=body, timeout=60)
        assert reply.ok, f"{path}: {reply.text}"
        made = reply.json()
        known[field] = made.get("data", made)[field]
        return known[field]

    agent = make("agentId", "/v1/agents", name="Sample")
    make("sessionId", "/v1/sessions", agentId=agent)
    make("taskId", "/v1/tasks", agentId=agent, title="Sample", scheduledFor="2100-01-01")
    make("memoryId", "/v1/memory", agentId=agent, content="The sky is blue.")
    make("walletId", "/v1/wallets", agentId=agent)
    make("toolId", "/v1/tools", name="sample", endpoint=f"{URL}/health")
    make("keyId", "/v1/tool-keys", keyName="sample", value="not a real key")
    definition = {"nodes": [{"id": "ask", "type": "human_approval"}], "edges": []}
    workflow = make("workflowId", "/v1/workflows", name="Sample", definition=definition)
    make("executionId", f"/v1/workflows/{workflow}/execute")

    template = session.get(f"{URL}/api/platform/templates", timeout=60).json()["templates"][0]
    suite = session.get(f"{URL}/api/platform/testSuites", timeout=60).json()[0]
    environment = make("environmentId", "/api/platform/initEnv", templateId=template["id"])
    run = make("runId", "/api/platform/startRun", envId=environment)
    return known | {
        "amount": "1",
        "definition": definition,
        "env": environment,
        "envId": environment,
        "principalId": "sample",
        "results": run,
        "service": template["service"],
        "templateId": template["id"],
        "templates": template["id"],
        "testId": suite["tests"][0]["id"],
        "tests": suite["tests"][0]["id"],
        "testSuiteId": suite["id"],
        "testSuites": suite["id"],
        "value": "not a real key",
    }


def check(binary: str, folder: Path, arguments: list[str]) -> int:
    document = wait_for_document()
    validate(document)
    count = sum(map(len, document["paths"].values()))
    print(f"The document is valid OpenAPI {document['openapi']}: {count} operations", flush=True)

    key = subprocess.check_output([binary, "key"], cwd=folder, env={}, text=True).strip()
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {key}"
    environment = {
        "HOME": str(folder),
        "KNOWN_VALUES": json.dumps(furnish(session)),
        "SCHEMATHESIS_HOOKS": str(HERE / "hooks.py"),
    }
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "--config-file"),
        *(HERE / "schemathesis.toml", "run", f"{URL}/openapi.json"),
        *("--header", f"Authorization: Bearer {key}", *arguments),
    ]
    return subprocess.run(command, cwd=folder, env=environment, check=False).returncode


def main() -> int:
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "run this through scripts/test-openapi, which isolates it"
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"
    binary, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "node-config.json").write_text(json.dumps(CONFIG))
        with subprocess.Popen([binary], cwd=folder, env={"HOME": name}) as node:
            try:
                status = check(binary, folder, arguments)
                assert node.poll() is None, "the node has stopped"
                return status
            finally:
                node.terminate()


if __name__ == "__main__":
    sys.exit(main())
