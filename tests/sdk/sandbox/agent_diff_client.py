"""Uses every call of Agent-Diff's SDK. Arguments: the key, and the base URL if not the default."""

import json
import sys
from typing import Any

import requests
from agent_diff import AgentDiff, BashExecutorProxy, PythonExecutorProxy

client = AgentDiff(*sys.argv[1:])


def wants(text: str) -> dict[str, Any]:
    where = {"message_text": {"contains": text}}
    return {"assertions": [{"diff_type": "added", "entity": "messages", "where": where}]}


def say(environment_url: str, text: str) -> None:
    reply = requests.post(
        f"{client.base_url}{environment_url}/chat.postMessage",
        headers={"Authorization": f"Bearer {client.api_key}"},
        json={"channel": "general", "text": text},
        timeout=30,
    )
    assert reply.json()["ok"], reply.text


def templates() -> None:
    (default,) = (it for it in client.list_templates().templates if it.name == "slack_default")
    assert client.get_template(default.id).schemaName == "slack_default"
    env = client.init_env(templateId=default.id, ttlSeconds=60)
    made = client.create_template_from_environment(
        environmentId=env.environmentId, service="slack", name="copy"
    )
    assert client.init_env(templateService="slack", templateName=made.templateName).expiresAt
    assert client.delete_env(envId=env.environmentId).status == "deleted"


def suites() -> None:
    assert client.list_test_suites(visibility="public").testSuites
    suite = client.create_test_suite(name="Made by the SDK", description="One test")
    item = {
        "name": "greet",
        "prompt": "Say hello",
        "type": "actionEval",
        "expected_output": json.dumps(wants("hello")),
        "environmentTemplate": "slack:slack_default",
    }
    test = client.create_test(suite.id, item)
    assert client.get_test(test.id).expected_output == wants("hello")
    assert [it.id for it in client.list_test_suites(name="by the sdk").testSuites] == [suite.id]
    assert client.get_test_suite(suite.id, expand=True).tests == [test]
    assert client.get_test_suite(suite.id)["tests"][0]["prompt"] == "Say hello"


def runs() -> None:
    (suite,) = client.list_test_suites(name="Made by the SDK").testSuites
    (test,) = client.get_test_suite(suite.id, expand=True).tests
    env = client.init_env(testId=test.id)
    run = client.start_run(envId=env.environmentId, testId=test.id, testSuiteId=suite.id)
    assert client.get_results_for_run(run.runId).status == "running"
    assert not client.evaluate_run(runId=run.runId).passed

    say(env.environmentUrl, "hello")
    diff = client.diff_run(runId=run.runId).diff
    assert [row["message_text"] for row in diff["inserts"]] == ["hello"]
    assert client.diff_run(envId=env.environmentId, beforeSuffix=run.beforeSnapshot).diff == diff
    assert client.evaluate_run(runId=run.runId).score["percent"] == 100
    client.delete_env(env.environmentId)
    assert client.get_results_for_run(run.runId).diff == diff


def executors() -> None:
    """Each rewrites its code's URLs to the environment. A dead proxy stops any that it misses."""
    env = client.init_env(templateSchema="slack_default", impersonateUserId="U01AGENBOT9")
    run = client.start_run(envId=env.environmentId)
    url, dead = "https://slack.com/api/chat.postMessage", "http://127.0.0.1:1"
    python = (
        f"import requests; requests.post('{url}', proxies={{'https': '{dead}'}},"
        " json={'channel': 'general', 'text': 'from python'})"
    )
    bash = f"https_proxy={dead} curl -sS {url} -d channel=general -d 'text=from bash'"
    for kind, code, text in [
        (PythonExecutorProxy, python, "from python"),
        (BashExecutorProxy, bash, "from bash"),
    ]:
        executor = kind(env.environmentId, base_url=client.base_url, api_key=client.api_key)
        outcome = executor.execute(code)
        assert client.evaluate_run(runId=run.runId, expectedOutput=wants(text)).passed, outcome


for check in (templates, suites, runs, executors):
    check()
    print(check.__name__)
