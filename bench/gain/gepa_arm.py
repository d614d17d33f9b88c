"""Optimises the agent's system prompt with gepa, and prints it. Usage: gepa_arm.py URL TASKS SEED_PROMPT CALLS

The benchmark runs each task, at URL/run. The reflecting model is the agent's own, and is told no answer.
"""

import contextlib
import json
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gepa

url, count, seed_prompt, budget = sys.argv[1], int(sys.argv[2]), sys.argv[3], int(sys.argv[4])
calls = 0


def post(path: str, body: dict[str, Any]) -> Any:
    global calls
    calls += 1
    with urllib.request.urlopen(url + path, json.dumps(body).encode()) as reply:
        return json.load(reply)


def reflect(prompt: str) -> str:
    reply = post("/v1/chat/completions", {"messages": [{"role": "user", "content": prompt}]})
    return reply["choices"][0]["message"]["content"]


class Adapter:
    propose_new_texts = None

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        with ThreadPoolExecutor(4) as pool:
            runs = list(pool.map(lambda task: post("/run", {"task": task, "system": candidate["system"]}), batch))
        return gepa.EvaluationBatch(runs, [float(r["passed"]) for r in runs], runs if capture_traces else None)

    def make_reflective_dataset(self, candidate: dict[str, str], batch: Any, names: list[str]) -> dict[str, Any]:
        feedback = {True: "The call is right.", False: "The call is wrong."}
        return {
            "system": [
                {"Inputs": r["input"], "Generated Outputs": r["call"], "Feedback": feedback[r["passed"]]}
                for r in batch.trajectories
            ]
        }


with contextlib.redirect_stdout(sys.stderr):
    result = gepa.optimize(
        {"system": seed_prompt},
        trainset=list(range(count * 2 // 3)),
        valset=list(range(count * 2 // 3, count)),
        adapter=Adapter(),
        reflection_lm=reflect,
        stop_callbacks=lambda _: calls >= budget,
    )
print(result.best_candidate["system"])
