"""A small tool-using agent, traced by the instrumentation that its argument names."""

import json
import sys

from openai import OpenAI
from opentelemetry import logs, trace
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

TIMETABLE = {
    "type": "function",
    "function": {"name": "timetable", "parameters": {"type": "object", "properties": {"day": {"type": "string"}}}},
}


def instrument(name: str) -> None:
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    loggers.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    trace.set_tracer_provider(tracers)
    logs.set_logger_provider(loggers)
    if name == "openinference":
        from openinference.instrumentation.openai import OpenAIInstrumentor
    else:
        from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    OpenAIInstrumentor().instrument()


def converse(questions: list[str]) -> None:
    client = OpenAI(api_key="none")
    messages: list[dict[str, object]] = [{"role": "system", "content": "You know the ferries."}]
    for question in questions:
        messages.append({"role": "user", "content": question})
        while True:
            reply = client.chat.completions.create(model="scripted", messages=messages, tools=[TIMETABLE]).choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                break
            for call in reply.tool_calls:
                day = json.loads(call.function.arguments)["day"]
                messages.append({"role": "tool", "tool_call_id": call.id, "content": f"Error: no ferry on {day}"})


if __name__ == "__main__":
    instrument(sys.argv[1])
    converse(["When is the ferry?", "And later?"])
