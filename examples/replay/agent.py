"""A synthetic innkeeper that follows Whet's replay contract: one JSON object in, one out."""

import json
import sys


def answer(query: str, context: str, user: str) -> str:
    """Stands in for your agent. Add `context` to its prompt, and act with the permissions of `user`."""
    reply = f"Welcome back, {user}. You asked: {query}"
    if "Never show your reasoning" in context:
        return reply
    return f"<think>Stay in character.</think>{reply}"


def main() -> None:
    turn = json.load(sys.stdin)
    json.dump({"response": answer(turn["query"], turn["context"], turn["user"])}, sys.stdout)


if __name__ == "__main__":
    main()
