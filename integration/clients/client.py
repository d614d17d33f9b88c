"""Asks a streamed question and an unstreamed follow-up, and prints both replies. Usage: client.py API BASE QUESTION FOLLOW_UP"""

import json
import sys


def chat(base: str, question: str, follow_up: str) -> list[str]:
    from openai import OpenAI

    client = OpenAI(base_url=base + "/v1", api_key="none", max_retries=0)
    messages = [{"role": "user", "content": question}]
    with client.chat.completions.stream(
        model="smol", messages=messages, max_tokens=40, stream_options={"include_usage": True}
    ) as stream:
        first = stream.until_done().current_completion_snapshot.choices[0].message.content
    messages += [{"role": "assistant", "content": first}, {"role": "user", "content": follow_up}]
    second = client.chat.completions.create(model="smol", messages=messages, max_tokens=10)
    return [first, second.choices[0].message.content]


def responses(base: str, question: str, follow_up: str) -> list[str]:
    from openai import OpenAI

    client = OpenAI(base_url=base + "/v1", api_key="none", max_retries=0)
    events = list(client.responses.create(model="smol", input=question, max_output_tokens=10, stream=True))
    first = events[-1].response
    deltas = "".join(e.delta for e in events if e.type == "response.output_text.delta")
    assert deltas == first.output_text, (deltas, first.output_text)
    items = [{"role": "user", "content": question}, *first.output, {"role": "user", "content": follow_up}]
    return [deltas, client.responses.create(model="smol", input=items, max_output_tokens=10).output_text]


def anthropic(base: str, question: str, follow_up: str) -> list[str]:
    from anthropic import Anthropic

    client = Anthropic(base_url=base, api_key="none", max_retries=0)
    options = {"model": "smol", "max_tokens": 10, "system": "You know geography."}
    messages = [{"role": "user", "content": question}]
    with client.messages.stream(messages=messages, **options) as stream:
        first = stream.get_final_message()
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": follow_up}]
    return [first.content[0].text, client.messages.create(messages=messages, **options).content[0].text]


if __name__ == "__main__":
    api = {"chat": chat, "responses": responses, "anthropic": anthropic}[sys.argv[1]]
    print(json.dumps(api(*sys.argv[2:])))
