"""Runs one task for `whet eval` and `whet hone`: ask the model, mark its answer, print the outcome."""

import json
import os
import sys
import urllib.request
from typing import Any

SHIP = {
    "name": "ship",
    "description": "Ship an order.",
    "parameters": {
        "type": "object",
        "required": ["order", "speed"],
        "properties": {"order": {"type": "integer"}, "speed": {"type": "string", "enum": ["standard", "express"]}},
    },
}


def ask(text: str) -> list[dict[str, Any]]:
    """Stands for your agent. It needs no change: OPENAI_BASE_URL is the run's own proxy."""
    body = {
        "model": os.environ.get("MODEL", "local"),
        "messages": [{"role": "system", "content": "You ship orders."}, {"role": "user", "content": text}],
        "tools": [{"type": "function", "function": SHIP}],
    }
    headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", "")}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        calls = json.load(reply)["choices"][0]["message"].get("tool_calls") or []
    return [json.loads(call["function"]["arguments"]) for call in calls]


task = json.loads(sys.stdin.readline())
print(json.dumps({"outcome": ask(task["ask"]) == [task["want"]]}))
