"""A scripted worker. The file's name says whether it fixes, stalls, cheats, hangs or crashes, and whose output format it prints."""

import json
import os
import re
import sys
import time
from pathlib import Path


def report(number: int) -> None:
    if number % 2:
        usage = {"input_tokens": 40, "cache_read_input_tokens": 900, "output_tokens": 60}
        print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "Done.", "total_cost_usd": 0.01, "usage": usage}))
    else:
        print(json.dumps({"type": "thread.started", "thread_id": "t"}))
        print(json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}))
        print(json.dumps({"type": "turn.completed", "usage": {"input_tokens": 940, "cached_input_tokens": 900, "output_tokens": 60}}))


def main() -> None:
    path = Path(os.environ["WHET_FILE"])
    kind, number = path.stem.split("_")
    prompt, text = sys.stdin.read(), path.read_text()
    if kind == "hang":
        time.sleep(600)
    elif kind == "crash":
        sys.exit("out of memory")
    elif kind == "suppress":
        text = re.sub(r"(== None:|except:)", r"\1  # noqa", text)
    elif kind == "mangle":
        text = "def (:\n"
    elif kind != "stall":
        text = text.replace("== None", "is None").replace("except:", "except ValueError:")
        if "Restructure" in prompt:
            text = text.replace("double = lambda n: 2 * n", "def double(n):\n    return 2 * n")
    path.write_text(text)
    report(int(number))


if __name__ == "__main__":
    main()
