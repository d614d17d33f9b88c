"""Runs one tau2-bench task for `whet eval` and `whet hone`. Usage: tau2_task.py DOMAIN MODEL USER_BASE_URL"""

import json
import os
import sys

from tau2.run import get_tasks, run_task

domain, model, user_base_url = sys.argv[1:]
(task,) = get_tasks(domain, task_ids=[sys.stdin.readline().strip()])
simulation = run_task(
    domain=domain,
    task=task,
    agent="llm_agent",
    llm_agent=model,
    llm_args_agent={"api_base": os.environ["OPENAI_BASE_URL"]},
    user="user_simulator",
    llm_user=model,
    # The simulated user must go round the proxy, or it would get the agent's rules.
    llm_args_user={"api_base": user_base_url},
)
print(json.dumps({"outcome": simulation.reward_info.reward}))
