"""Spells one synthetic conversation in each protocol, and takes a request through a server's refusals."""

import json
from typing import NamedTuple

from toolmend.exchange.requests import RequestFixer, Scope
from toolmend.protocols import PROTOCOLS

ALL = ("chat", "messages", "responses", "ollama")
SCOPE = Scope("http://upstream/v1", b"key", "m")
COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}


class Call(NamedTuple):
    id: str = "call_a"
    name: str = "bash"
    arguments: object = '{"command":"ls"}'


class Result(NamedTuple):
    id: str = "call_a"
    text: object = "kale.csv"


def user(text="Plan the beds."):
    return {"role": "user", "content": text}


def said(role, text):
    return {"role": role, "content": text}


def tool(protocol, name="bash", schema=COMMAND, **fields):
    if protocol == "messages":
        return {"name": name, "input_schema": schema, **fields}
    function = {"name": name, "parameters": schema, **fields}
    return {"type": "function"} | (function if protocol == "responses" else {"function": function})


def request(protocol, *steps, **fields):
    """A step is a message, a `Result`, a `Call`, or a list of calls that were made together."""
    history = []
    for step in steps or [user()]:
        if isinstance(step, dict):
            history.append(step)
        elif isinstance(step, Result):
            _add_result(protocol, history, step)
        else:
            history += _calls(protocol, step if isinstance(step, list) else [step])
    return {
        "model": "m",
        "input" if protocol == "responses" else "messages": history,
        "tools": [tool(protocol)],
    } | fields


def _calls(protocol, calls):
    if protocol == "responses":
        return [{"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments} for c in calls]
    if protocol == "messages":
        blocks = [{"type": "tool_use", "id": c.id, "name": c.name, "input": _parsed(c.arguments)} for c in calls]
        return [said("assistant", blocks)]
    spell = _parsed if protocol == "ollama" else lambda arguments: arguments
    entries = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": spell(c.arguments)}} for c in calls
    ]
    return [said("assistant", None) | {"tool_calls": entries}]


def _add_result(protocol, history, result):
    if protocol == "responses":
        history.append({"type": "function_call_output", "call_id": result.id, "output": result.text})
    elif protocol != "messages":
        history.append(said("tool", result.text) | {"tool_call_id": result.id})
    else:
        before = history[-1].get("content") if history else None
        if not (isinstance(before, list) and before and before[-1].get("type") == "tool_result"):
            history.append(user([]))
        history[-1]["content"].append({"type": "tool_result", "tool_use_id": result.id, "content": result.text})


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except (ValueError, TypeError):
        return arguments


def prepare(fixer, protocol, body, scope=SCOPE, **settings):
    data = json.dumps(body).encode()
    return fixer.prepare(scope, protocol, PROTOCOLS[protocol].parse_request(data), data, **settings)


def refuse(fixer, sent, error, status=400):
    """An error that is text is wrapped as OpenAI would wrap it."""
    body = {"error": {"message": error, "type": "invalid_request_error"}} if isinstance(error, str) else error
    return fixer.after_refusal(sent, status, body if isinstance(body, bytes) else json.dumps(body).encode())


def fixed(protocol, body, *errors, fixer=None):
    """The try that follows these refusals, taken to have been accepted. None if one of them has no fix."""
    fixer = fixer or RequestFixer()
    sent = prepare(fixer, protocol, body)
    for error in errors:
        if (sent := refuse(fixer, sent, error)) is None:
            return None
    assert sent.original.request.body == body, "the client's request was changed"
    assert json.loads(sent.data) == sent.body
    fixer.accepted(sent)
    return sent


def rules_of(sent):
    return [str(finding.rule) for finding in sent.findings]
