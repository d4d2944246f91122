"""Generates replies and spoils them. Each fault is one that toolmend must undo, alone or beside others."""

import copy
import json
import random
from dataclasses import dataclass

from toolmend.samples.events import Part, reply
from toolmend.samples.sample import DONE, to_stream

WORDS = ["ls", " -la", "a < b", '"q"', "\\", "\n", "é", "🌱", "\u2028", "{}", "}", "data: [DONE]", "00", "00", " ", "'"]


def words(rng, most):
    return "".join(rng.choices(WORDS, k=rng.randint(1, most)))


def tokens(rng, text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def pieces(rng, text):
    """A few long pieces or, now and then, many short ones, which is what the fast path is for."""
    if rng.random() < 0.3:
        return tokens(rng, text)
    cuts = sorted(rng.sample(range(1, len(text)), min(len(text) - 1, rng.randint(0, 12))))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


@dataclass
class Plan:
    reasoning: str
    text: str
    calls: list

    @classmethod
    def random(cls, rng):
        calls = [
            rng.choice(
                [
                    ("bash", {"command": f"{number}{words(rng, 6)}", "timeout": rng.randint(1, 3000)}),
                    ("write_file", {"path": f"{number}.txt", "content": words(rng, 300), "mode": 420}),
                ]
            )
            for number in range(rng.choice([0, 1, 1, 2, 3]))
        ]
        text = "Now" + words(rng, rng.choice([8, 80])) if not calls or rng.random() < 0.5 else ""
        return cls("Hm" + words(rng, rng.choice([8, 80])) if rng.random() < 0.4 else "", text, calls)

    def events(self, rng, protocol, spell=None):
        parts = [Part(pieces(rng, self.reasoning), is_reasoning=True)] if self.reasoning else []
        parts += [Part(pieces(rng, self.text))] if self.text else []
        spell = spell or (lambda rng, value: pieces(rng, json.dumps(value, ensure_ascii=rng.random() < 0.5)))
        parts += [Part(spell(rng, arguments), name) for name, arguments in self.calls]
        return copy.deepcopy(reply(protocol, parts))


SPELLINGS = [
    lambda rng, value: pieces(rng, json.dumps(json.dumps(value))),
    lambda rng, value: pieces(rng, repr(value)),
    lambda rng, value: pieces(rng, json.dumps(value)[:-1] + ",}"),
    lambda rng, value: pieces(rng, json.dumps({key: str(item) for key, item in value.items()})),
    lambda rng, value: pieces(rng, json.dumps(value).replace("\\\\", "\0").replace("\\n", "\n").replace("\0", "\\\\")),
    lambda rng, value: ["{}", *pieces(rng, json.dumps(value))],
    lambda rng, value: [*pieces(rng, json.dumps(value)), rng.choice(['""', "}", "</tool_call>"])],
    lambda rng, value: [*pieces(rng, json.dumps(value)), json.dumps(value)],
    lambda rng, value: [json.dumps(value)[:end] for end in (1, 9, 9, 20, 400, None)],
]


def choices(events):
    return [choice for event in events if isinstance(event, dict) for choice in event.get("choices") or ()]


def entries(events):
    return [entry for choice in choices(events) for entry in choice["delta"].get("tool_calls") or ()]


def each(select, edit):
    def fault(events):
        for item in select(events):
            edit(item)

    return fault


def of_type(*endings):
    return lambda events: [e for e in events if isinstance(e, dict) and e["type"].endswith(endings)]


def without(select):
    def fault(events):
        unwanted = [id(event) for event in select(events)]
        events[:] = [event for event in events if id(event) not in unwanted]

    return fault


def doubled(select):
    def fault(events):
        twice = [id(event) for event in select(events)]
        events[:] = [copy.deepcopy(e) for event in events for e in [event] * (1 + (id(event) in twice))]

    return fault


def repeat_headers(events):
    for entry in entries(events):
        if "id" in entry:
            first = entry
        entry |= {"id": first["id"], "type": "function"}
        entry["function"]["name"] = first["function"]["name"]


def blank_headers(entry):
    entry.setdefault("id", "")
    entry["function"].setdefault("name", "")


def interleave(events):
    places = [at for at, event in enumerate(events) if entries([event])]
    seen = {}
    ranked = [
        (
            seen.setdefault(entries([events[at]])[0]["index"], []).append(0)
            or len(seen[entries([events[at]])[0]["index"]]),
            at,
        )
        for at in places
    ]
    for place, event in zip(places, [events[at] for _, at in sorted(ranked)], strict=True):
        events[place] = event


def merge_chunks(events):
    """Join each pair of chunks into one, as speculative decoding does."""
    at = 0
    while at + 1 < len(events):
        pair = choices(events[at : at + 2])
        if len(pair) == 2:
            first, second = pair
            for key, value in second["delta"].items():
                known = first["delta"].get(key)
                first["delta"][key] = known + value if known and key != "role" else value
            first["finish_reason"] = second["finish_reason"]
            del events[at + 1]
        at += 1


def set_finish(label):
    return each(
        lambda events: [c for c in choices(events) if c["finish_reason"]], lambda c: c.update(finish_reason=label)
    )


def item_copies(events):
    listed = [item for event in of_type("completed")(events) for item in event["response"]["output"]]
    return [event["item"] for event in of_type("item.added", "item.done")(events)] + listed


def change_item_ids(events):
    for number, event in enumerate(events):
        if isinstance(event, dict) and "item_id" in event:
            event["item_id"] = f"other_{number}"


def text_starts(events):
    return [e for e in of_type("block_start")(events) if e["content_block"]["type"] != "tool_use"]


def defer_stops(events):
    stops = of_type("block_stop")(events)
    without(of_type("block_stop"))(events)
    events[-2:-2] = stops


def line_calls(lines):
    return [call for line in lines for call in line["message"].get("tool_calls", ())]


PADDING = {"function_call": None, "extra_fields": None, "refusal": ""}

# At most one fault is taken from each group: within a group, two would leave too little to go by.
FAULTS = {
    "chat": [
        [repeat_headers, each(entries, blank_headers), each(entries, lambda e: e.pop("type", None))],
        [
            interleave,
            each(entries, lambda e: e.pop("index")),
            each(entries, lambda e: e.update(index=0)),
            each(entries, lambda e: e.update(index=2 * e["index"] - 1)),
            each(entries, lambda e: e.pop("id", None)),
            each(entries, lambda e: "id" in e and e.update(id="same")),
        ],
        [merge_chunks],
        [
            each(choices, lambda c: c["delta"].pop("role", None)),
            each(choices, lambda c: c["delta"].update(role="assistant")),
        ],
        [each(choices, lambda c: c.update(delta={"tool_calls": [], **PADDING, **c["delta"]}))],
        [
            set_finish("stop"),
            set_finish("eos"),
            set_finish(None),
            each(choices, lambda c: c.update(finish_reason=c["finish_reason"] or "")),
            each(choices, lambda c: c.update(finish_reason="stop")),
            lambda events: events.remove(DONE),
            lambda events: events.append(DONE),
        ],
        [
            each(
                lambda events: [e for e in events if choices([e])],
                lambda e: e.update(usage={"prompt_tokens": 30, "completion_tokens": 1}),
            )
        ],
        [lambda events: [e.update(id=f"id{n}") for n, e in enumerate(events) if e != DONE]],
        [each(choices, lambda c: c.pop("index"))],
    ],
    "messages": [
        [
            without(text_starts),
            without(of_type("block_stop")),
            doubled(of_type("block_stop", "block_start")),
            defer_stops,
        ],
        [each(of_type("block_start", "block_delta", "block_stop"), lambda e: e.update(index=2 * e["index"] + 1))],
        [
            without(of_type("message_start")),
            doubled(of_type("message_start")),
            each(of_type("message_start"), lambda e: e["message"].pop("usage")),
        ],
        [
            without(of_type("message_stop")),
            without(of_type("message_delta")),
            each(of_type("message_delta"), lambda e: e["delta"].update(stop_reason="end_turn")),
            lambda events: events.append(DONE),
        ],
    ],
    "responses": [
        [
            without(of_type("item.added", "part.added")),
            without(of_type(".done")),
            without(of_type(".delta")),
            doubled(of_type("item.added", "item.done")),
            each(of_type("completed"), lambda e: e["response"].update(output=[])),
            without(of_type(".added", ".delta", ".done")),
        ],
        [
            change_item_ids,
            each(of_type(".added", ".delta", ".done"), lambda e: e.pop("output_index")),
            each(of_type(".added", ".delta", ".done"), lambda e: e.update(output_index=0)),
        ],
        [each(item_copies, lambda item: item.pop("status", None))],
        [each(of_type(""), lambda e: e.pop("sequence_number"))],
        [without(of_type("created"))],
        [lambda events: events.append(DONE)],
    ],
    "ollama": [
        [
            each(line_calls, lambda call: call.update(id="same")),
            each(line_calls, lambda call: call["function"].update(name=call["function"]["name"].upper())),
        ],
        [each(lambda lines: lines, lambda line: line["message"].pop("role"))],
        [each(lambda lines: lines, lambda line: line["message"]["content"] or line["message"].pop("content"))],
        [lambda lines: lines.append(copy.deepcopy(lines[-1]))],
    ],
}
LINE_FRAMINGS = [
    lambda body: body.replace(b"}\n", b"}\r\n"),
    lambda body: body.replace(b"}\n", b"}\n\n"),
    lambda body: body.rstrip(),
]
FRAMINGS = [
    lambda body: body.replace(b"\n\n", b"\n"),
    lambda body: body.replace(b"\n", b"\r\n"),
    lambda body: body.replace(b"data: {", b"data:{"),
    lambda body: body.replace(b"\n\n", b"\n\ndata: \n\n: ping\n\n"),
    lambda body: b"".join(line for line in body.splitlines(True) if not line.startswith(b"event:")),
    lambda body: body.rstrip(),
]


def spoilt(seed, protocol):
    """A plan, and a body that means it but has several faults at once."""
    rng = random.Random(seed)
    plan = Plan.random(rng)
    spellings = SPELLINGS  # The copies in Responses would join the snapshots, and Ollama has no fragments.
    spellings = {"responses": spellings[:-1], "ollama": [spellings[0], spellings[3]]}.get(protocol, spellings)
    events = plan.events(rng, protocol, rng.choice(spellings) if rng.random() < 0.4 else None)
    for group in FAULTS[protocol]:
        if rng.random() < 0.4:
            rng.choice(group)(events)
    body = to_stream(events)
    return plan, rng.choice(LINE_FRAMINGS if protocol == "ollama" else FRAMINGS)(body) if rng.random() < 0.3 else body
