"""What real servers add to each event of a text. The shapes are theirs, and the values are synthetic."""


def padding(event, number):
    """OpenAI hides the length of a token."""
    event["obfuscation"] = "x" * (number % 13)


def running_usage(event, number):
    """vLLM, with `continuous_usage_stats`."""
    event["usage"] = {"prompt_tokens": 9, "completion_tokens": number, "total_tokens": 9 + number}


def log_probabilities(event, number):
    choice = event["choices"][0]
    token = choice["delta"]["content"]
    entry = {"token": token, "logprob": -(number % 97) / 13, "bytes": list(token.encode()), "top_logprobs": []}
    choice["logprobs"] = {"content": [entry], "refusal": None}


def timings(event, number):
    """llama-server, with `timings_per_token`. Its clock ticks, too."""
    event["created"] += number // 50
    event["timings"] = {"prompt_n": 9, "prompt_ms": 81.5, "predicted_n": number, "predicted_ms": number * 20.37}


def reasoning_twice(event, number):
    """OpenRouter, which also repeats the role."""
    delta = event["choices"][0]["delta"]
    thought = delta["content"]
    details = [{"type": "reasoning.text", "text": thought, "format": "unknown", "index": 0}]
    delta |= {"role": "assistant", "content": "", "reasoning": thought, "reasoning_details": details}


def token_ids(event, number):
    """Together."""
    choice = event["choices"][0]
    choice["text"] = choice["delta"]["content"]
    choice["delta"] |= {"token_id": number * 7919 % 100_000, "role": "assistant"}


def thinking_parts(event, number):
    """Mistral."""
    delta = event["choices"][0]["delta"]
    delta["content"] = [{"type": "thinking", "thinking": [{"type": "text", "text": delta["content"]}]}]


def changing_ids(event, number):
    """Groq's compound models in chat, and Copilot in Responses."""
    for key in event.keys() & {"id", "item_id"}:
        event[key] = f"id_{number * 7919:012x}"


def clock(event, number):
    """Ollama."""
    event["created_at"] = f"2026-09-21T14:{number // 3000 % 60:02}:{number // 50 % 60:02}.{number * 7919 % 10**6}Z"


_CHAT = (padding, running_usage, log_probabilities, timings, reasoning_twice, token_ids, thinking_parts, changing_ids)
SHAPES = {
    protocol: {shape.__name__.replace("_", " "): shape for shape in shapes}
    for protocol, shapes in (
        ("chat", _CHAT),
        ("messages", ()),
        ("responses", (padding, changing_ids)),
        ("ollama", (clock,)),
    )
}
