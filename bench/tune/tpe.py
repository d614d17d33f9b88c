"""Optuna's TPE as a peer: it prints ten genomes a line, and reads their fitness back."""

import json
import sys
from typing import Any

import optuna


def suggest(trial: optuna.Trial, gene: dict[str, Any]) -> str:
    if gene["type"] == "int":
        return str(trial.suggest_int(gene["name"], int(gene["min"]), int(gene["max"]), log=gene["log"]))
    if gene["type"] == "real":
        return repr(trial.suggest_float(gene["name"], gene["min"], gene["max"], log=gene["log"]))
    return str(trial.suggest_categorical(gene["name"], gene["choices"]))


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    while line := sys.stdin.readline():
        job = json.loads(line)
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=job["seed"]))
        for _ in range(job["generations"]):
            trials = [study.ask() for _ in range(10)]
            print(json.dumps([{g["name"]: suggest(t, g) for g in job["genes"]} for t in trials]), flush=True)
            for trial, fitness in zip(trials, json.loads(sys.stdin.readline())):
                study.tell(trial, fitness)


if __name__ == "__main__":
    main()
