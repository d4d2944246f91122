"""The families of Responses events, as data."""

from dataclasses import dataclass

from ...jsontext import Json

ITEM_ADDED, ITEM_DONE = "response.output_item.added", "response.output_item.done"
IN_PROGRESS = "response.in_progress"
OPENINGS = ("response.created", "response.queued", IN_PROGRESS)
ENDINGS = {f"response.{status}": status for status in ("completed", "incomplete", "failed")}


@dataclass(frozen=True)
class Family:
    """The `.delta` and `.done` events that stream one kind of text."""

    stem: str
    item_type: str
    text_key: str  # Of the whole text, in the `.done` event and in the part or item.
    part_type: str = ""
    list_key: str = ""  # Where the item keeps such parts. Calls have none.
    part_stem: str = ""  # Of the `.added` and `.done` events that clients need round the text, if any.

    @property
    def index_key(self) -> str:
        return f"{self.list_key}_index"

    def part(self, text: str) -> Json:
        extras: Json = {"annotations": []} if self is OUTPUT_TEXT else {}
        return {"type": self.part_type, self.text_key: text, **extras}


CONTENT_PART, SUMMARY_PART = "response.content_part", "response.reasoning_summary_part"

OUTPUT_TEXT = Family("response.output_text", "message", "text", "output_text", "content", CONTENT_PART)
REFUSAL = Family("response.refusal", "message", "refusal", "refusal", "content", CONTENT_PART)
SUMMARY = Family("response.reasoning_summary_text", "reasoning", "text", "summary_text", "summary", SUMMARY_PART)
REASONING_TEXT = Family("response.reasoning_text", "reasoning", "text", "reasoning_text", "content")
ARGUMENTS = Family("response.function_call_arguments", "function_call", "arguments")
CUSTOM_INPUT = Family("response.custom_tool_call_input", "custom_tool_call", "input")

FAMILIES = (OUTPUT_TEXT, REFUSAL, SUMMARY, REASONING_TEXT, ARGUMENTS, CUSTOM_INPUT)
BY_DELTA = {f"{family.stem}.delta": family for family in FAMILIES}
BY_DONE = {f"{family.stem}.done": family for family in FAMILIES}
BY_PART_TYPE = {family.part_type: family for family in FAMILIES if family.part_type}
BY_CALL_TYPE = {family.item_type: family for family in (ARGUMENTS, CUSTOM_INPUT)}
PART_EVENTS = frozenset(f"{stem}.{step}" for stem in (CONTENT_PART, SUMMARY_PART) for step in ("added", "done"))
