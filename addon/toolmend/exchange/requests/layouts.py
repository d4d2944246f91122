"""Where each protocol keeps turns, calls, results and tools, and how it spells new ones.

A history is a list of entries: messages or, in Responses, items. Whatever the protocol, an entry's role is `system`,
`developer`, `user`, `assistant` or `tool`, or else one that no fix knows. Chat is the base, and the others say how
they differ from it.
"""

from itertools import groupby

from ...jsontext import Json, as_text
from .nodes import Node, Path

NO_PARAMETERS: Json = {"type": "object", "properties": {}}


class ChatLayout:
    history = "messages"
    system = ""  # The top-level field for the system prompt, if there is one.
    has_developer_role = True
    has_typed_entries = False
    call_id, result_id, result_text = "id", "tool_call_id", "content"
    result_name = "name"  # Where a result may repeat the name of its tool.
    arguments, has_text_arguments = "arguments", True
    schema = "parameters"
    reasoning_field = "reasoning_content"  # Empty where reasoning is a block or an item.
    any_tool: str | Json = "required"

    def role(self, entry: Json) -> str:
        return as_text(entry.get("role"))

    def turns(self, entries: list[Node]) -> list[list[Node]]:
        """The entries, grouped so that all that the model said at one go is together."""
        return [[entry] for entry in entries]

    def calls(self, entry: Node) -> list[Node]:
        return entry.children("tool_calls")

    def results(self, entry: Node) -> list[Node]:
        return [entry] if self.role(entry.value) == "tool" else []

    def inner(self, node: Node) -> Node:
        """The object that holds the name of a call, a tool or a tool choice."""
        return node.child("function") or node.child("custom") or node

    def tool_holders(self, body: Node) -> list[Node]:
        return [body]

    def is_continued(self, body: Json) -> bool:
        """Whether the server holds an earlier part of the history."""
        return False

    def may_be_continued(self, body: Json) -> bool:
        """Whether the server may keep this history for a later request."""
        return False

    def split(self, entries: list[Node]) -> list[Node]:
        """The entries, with each result as an entry of its own. `join` undoes it."""
        return entries

    def join(self, entries: list[Node]) -> list[Node]:
        return entries

    def new_text(self, role: str, text: str) -> Json:
        return {"type": "text", "text": text}

    def new_message(self, role: str, text: str) -> Json:
        return {"role": role, "content": text}

    def new_result(self, call: Node, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call.text("id"), "content": text}

    def new_call(self, result: Node, name: str) -> Json:
        call = {"id": result.text("tool_call_id"), "type": "function", "function": {"name": name, "arguments": "{}"}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    def new_tool(self, function: Json) -> Json:
        return {"type": "function", "function": function}

    def new_reasoning(self, text: str) -> Json:
        """Spelled as the reasoning of a finished turn is."""
        return {self.reasoning_field: text}


class OllamaLayout(ChatLayout):
    has_developer_role = False
    result_name = "tool_name"
    has_text_arguments = False
    reasoning_field = "thinking"

    def new_result(self, call: Node, text: str) -> Json:
        return super().new_result(call, text) | {"tool_name": self.inner(call).text("name")}

    def new_call(self, result: Node, name: str) -> Json:
        call = {"id": result.text("tool_call_id"), "function": {"name": name, "arguments": {}}}
        return {"role": "assistant", "content": "", "tool_calls": [call]}


class MessagesLayout(ChatLayout):
    system = "system"
    has_developer_role = False
    result_id = "tool_use_id"
    arguments, has_text_arguments = "input", False
    schema = "input_schema"
    reasoning_field = ""
    any_tool = {"type": "any"}  # noqa: RUF012

    def role(self, entry: Json) -> str:
        return "tool" if entry.get("type") == "tool_result" else super().role(entry)

    def calls(self, entry: Node) -> list[Node]:
        return entry.children("content", "tool_use")

    def results(self, entry: Node) -> list[Node]:
        return entry.children("content", "tool_result")

    def inner(self, node: Node) -> Node:
        return node

    def split(self, entries: list[Node]) -> list[Node]:
        pieces = []
        for entry in entries:
            if entry.value.get("role") != "user" or not self.results(entry):
                pieces.append(entry)
                continue
            for role, run in groupby(entry.children("content"), lambda block: self.role(block.value)):
                blocks = list(run)
                rest = entry.value | {"content": [block.value for block in blocks]}
                pieces += blocks if role == "tool" else [entry.beside(rest)]
        return pieces

    def join(self, entries: list[Node]) -> list[Node]:
        """A run of results is one message of the user's, which ends with whatever else came with them."""
        joined: list[Node] = []
        blocks: list[Json] = []
        sources: set[Path] = set()
        for entry in entries:
            role, source = self.role(entry.value), entry.path[:2]
            if role == "tool":
                if not blocks:
                    joined.append(entry.beside({"role": "user", "content": blocks}))
                blocks.append(entry.value)
                sources.add(source)
            elif role == "user" and source in sources:
                blocks += entry.value["content"]
            else:
                joined.append(entry)
                blocks, sources = [], set()
        return joined

    def new_result(self, call: Node, text: str) -> Json:
        return {"type": "tool_result", "tool_use_id": call.text("id"), "content": text}

    def new_call(self, result: Node, name: str) -> Json:
        call = {"type": "tool_use", "id": result.text("tool_use_id"), "name": name, "input": {}}
        return {"role": "assistant", "content": [call]}

    def new_tool(self, function: Json) -> Json:
        return function

    def new_reasoning(self, text: str) -> Json:
        return {"blocks": [{"type": "thinking", "thinking": text, "signature": ""}]}


class ResponsesLayout(ChatLayout):
    history = "input"
    system = "instructions"
    has_typed_entries = True
    call_id, result_id, result_text = "call_id", "call_id", "output"
    reasoning_field = ""

    def role(self, entry: Json) -> str:
        kind = as_text(entry.get("type"))
        if kind in ("function_call_output", "custom_tool_call_output"):
            return "tool"
        if kind == "reasoning" or kind.endswith("_call"):
            return "assistant"
        return super().role(entry) if kind in ("message", "") else ""

    def turns(self, entries: list[Node]) -> list[list[Node]]:
        turns: list[list[Node]] = []
        for role, run in groupby(entries, lambda entry: self.role(entry.value)):
            group = list(run)
            turns += [group] if role == "assistant" else ([entry] for entry in group)
        return turns

    def calls(self, entry: Node) -> list[Node]:
        return [entry] if entry.value.get("type") in ("function_call", "custom_tool_call") else []

    def inner(self, node: Node) -> Node:
        return node

    def tool_holders(self, body: Node) -> list[Node]:
        """A tool search lists the tools that it loaded in an item of the input."""
        items = body.children("input")
        return [body, *(item for item in items if "tools" in item.value and item.value.get("type") != "mcp_list_tools")]

    def is_continued(self, body: Json) -> bool:
        return bool(body.get("previous_response_id") or body.get("conversation"))

    def may_be_continued(self, body: Json) -> bool:
        return body.get("store") is not False

    def new_text(self, role: str, text: str) -> Json:
        return {"type": "output_text" if role == "assistant" else "input_text", "text": text}

    def new_message(self, role: str, text: str) -> Json:
        return {"type": "message", "role": role, "content": [self.new_text(role, text)]}

    def new_result(self, call: Node, text: str) -> Json:
        return {"type": call.text("type") + "_output", "call_id": call.text("call_id"), "output": text}

    def new_call(self, result: Node, name: str) -> Json:
        kind = result.text("type").removesuffix("_output")
        given = {"arguments": "{}"} if kind == "function_call" else {"input": ""}
        return {"type": kind, "call_id": result.text("call_id"), "name": name} | given

    def new_tool(self, function: Json) -> Json:
        return {"type": "function"} | function

    def new_reasoning(self, text: str) -> Json:
        return {"blocks": [{"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": text}]}]}


type Layout = ChatLayout

LAYOUTS: dict[str, Layout] = {
    "chat": ChatLayout(),
    "messages": MessagesLayout(),
    "responses": ResponsesLayout(),
    "ollama": OllamaLayout(),
}


def parts_of(message: Json, layout: Layout) -> list[Json]:
    """A message's content as a list, however it was sent."""
    content = message.get("content")
    if isinstance(content, list):
        return content
    if isinstance(content, str) and content:
        return [layout.new_text(layout.role(message), content)]
    return [content] if isinstance(content, dict) else []


def is_text(part: object) -> bool:
    return (
        isinstance(part, dict)
        and part.get("type") in ("text", "input_text", "output_text")
        and isinstance(part.get("text"), str)
    )
