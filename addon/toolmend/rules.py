"""The catalogue: every fault that toolmend knows, why it matters and what is done about it."""

from dataclasses import dataclass
from enum import Enum, Flag, auto


class Grade(Enum):
    LOSSLESS = "lossless"  # Only the spelling changes.
    INTERPRETED = "interpreted"  # The change rests on a reading of what was meant, so it can be turned off.
    REPORT_ONLY = "report only"  # Not repaired: passed on, or ended so that no client runs it.


class Party(Enum):
    UPSTREAM = "upstream"
    REQUEST = "request"  # The client and the server do not agree on what a request may hold.
    PROXY = "proxy"
    NOBODY = "nobody"  # Worth knowing, but no fault.


class Alters(Flag):
    """What a rule may change in the reassembled reply. Any other difference is the proxy's fault."""

    NOTHING = 0
    TEXT = auto()
    HEADERS = auto()  # The ids and names of calls.
    ARGUMENTS = auto()  # How they are spelled. Their words stay, in order.
    GROUPING = auto()  # Which fragments make up which call.
    SOURCE = auto()  # Which of several statements of a call is believed.
    ADDS_CALLS = auto()
    DROPS_CALLS = auto()
    FINISH = auto()
    USAGE = auto()
    REST = auto()  # The reply stops early.

    RECOVERY = TEXT | ADDS_CALLS | FINISH
    FAILURE = DROPS_CALLS | FINISH | USAGE | REST


@dataclass(frozen=True)
class RuleInfo:
    grade: Grade
    problem: str
    action: str
    alters: Alters = Alters.NOTHING
    party: Party = Party.UPSTREAM


def _lossless(problem: str, action: str, alters: Alters = Alters.NOTHING) -> RuleInfo:
    return RuleInfo(Grade.LOSSLESS, problem, action, alters)


def _interpreted(problem: str, action: str, alters: Alters) -> RuleInfo:
    return RuleInfo(Grade.INTERPRETED, problem, action, alters)


def _reported(problem: str, action: str, alters: Alters = Alters.NOTHING) -> RuleInfo:
    return RuleInfo(Grade.REPORT_ONLY, problem, action, alters)


def _note(problem: str, action: str, alters: Alters = Alters.NOTHING) -> RuleInfo:
    return RuleInfo(Grade.REPORT_ONLY, problem, action, alters, Party.NOBODY)


def _legal(problem: str, action: str, alters: Alters = Alters.NOTHING, grade: Grade = Grade.LOSSLESS) -> RuleInfo:
    """An edit to something that the protocol allows, and some client cannot read. It is nobody's fault."""
    return RuleInfo(grade, problem, action, alters, Party.NOBODY)


def _request_fix(problem: str, action: str) -> RuleInfo:
    return RuleInfo(Grade.INTERPRETED, problem, action, party=Party.REQUEST)


def _leak(form: str) -> RuleInfo:
    problem = f"A call arrived as text, {form}, so the agent has nothing to run."
    return _interpreted(problem, "Turned into a real call once the reply has finished.", Alters.RECOVERY)


_AS_TEXT = "The text passes unchanged."
_ERROR_ENDING = "The reply ends with an error, and no call is runnable."


class Rule(Enum):
    """Each rule is named after its fault: `ARGUMENTS_OBJECT` is `arguments-object` to users."""

    value: RuleInfo
    __hash__ = object.__hash__  # Enum's own is written in Python, and rules are looked up per event.

    # Framing and envelopes
    SSE_FRAMING = _lossless(
        "Events are badly separated or labelled, or keep-alives are sent as data, which parsers choke on.",
        "Each event is framed on its own; those that hold nothing are dropped.",
    )
    SSE_SPELLING = _legal(
        "An event is spelled in a way that is legal but trips some parsers: no space after `data:`, or no data.",
        "It gets the usual spelling, or is dropped if it holds nothing.",
    )
    WRONG_MODE = _lossless(
        "A stream answers a non-streaming request, or the reverse, or the content type is wrong; clients read nothing.",
        "Answered in the mode that was asked for.",
    )
    CHUNK_SHAPE = _lossless(
        "A chunk lacks `choices`, a `delta`, an index or its envelope, so typed clients reject the stream.",
        "The missing parts are filled in; chunks that hold nothing are dropped.",
    )
    CHUNK_ID_UNSTABLE = _lossless(
        "The id of the reply changes midway, and some clients drop whatever has another id.",
        "The first id is used throughout.",
    )
    DONE_MARKER = _lossless(
        "`[DONE]` is missing, doubled, followed by data, or sent in a protocol that has none.",
        "One `[DONE]` ends a chat stream; other protocols get none.",
        Alters.USAGE,
    )
    ROLE_WRONG = _lossless(
        "The role is missing, blank or repeated; clients throw, lose calls or read `assistantassistant`.",
        "`assistant` is sent once, on the first delta.",
    )
    EMPTY_TOOL_CALLS = _lossless(
        "`tool_calls: []` makes Copilot skip the text beside it and say that no response was returned.",
        "The key is removed.",
    )
    DELTA_PADDING = _lossless(
        "Deltas are padded with a blank `function_call`, `extra_fields` or the like, which clients trip on.",
        "The padding is removed.",
    )
    DELTA_LAYOUT = _legal(
        "Calls are interleaved, or share a chunk with text or with themselves; some clients lose one part.",
        "Text gets its own chunk, and calls go one after another.",
    )
    FINISH_CROWDED = _legal(
        "The chunk that finishes a tool-calling reply has a delta other than `{}`; clients can miss it.",
        "The finish gets a chunk of its own.",
    )
    CONTENT_PARTS = _interpreted(
        "`content` is a list of parts or an object, where clients expect a string.",
        "Text parts are joined, and thinking moves to `reasoning_content`. Other parts and signatures stay in "
        "`content_parts`. An object becomes its JSON text.",
        Alters.TEXT,
    )
    MESSAGE_FOR_DELTA = _lossless(
        "A whole `message` is sent inside a stream, so clients miss it or show its text twice.",
        "Only what is new in it is sent, as a delta.",
        Alters.TEXT | Alters.SOURCE,
    )
    CHOICES_SPLIT = _interpreted(
        "One choice was asked for, but the reply is spread over several, and clients read only the first.",
        "The choices are merged.",
        Alters.TEXT | Alters.GROUPING | Alters.FINISH,
    )
    USAGE_SHAPE = _lossless(
        "Usage is empty, partial, misnamed or repeated on every chunk; clients fail or add it up.",
        "The last real counts are sent once, in the protocol's shape.",
        Alters.USAGE,
    )

    # Blocks and items, in Messages and Responses
    EVENT_MISSING = _lossless(
        "A reply, block or item is never opened or never closed, so clients crash or lose it.",
        "The missing event is supplied.",
        Alters.TEXT | Alters.SOURCE | Alters.FINISH | Alters.USAGE,
    )
    EVENT_REPEATED = _lossless(
        "An opening or closing event comes twice, and a client may run the tool twice.",
        "The repeat is dropped, as is an empty item that was never opened.",
        Alters.DROPS_CALLS | Alters.SOURCE,
    )
    FIELD_MISSING = _lossless(
        "An event lacks a field that clients require, such as `usage`, `content`, `status` or an id.",
        "It is filled in, with zero or empty where nothing is known.",
        Alters.USAGE,
    )
    DELTA_MISPLACED = _lossless(
        "A delta is of the wrong type for its block, so clients throw or drop its text.",
        "It gets a block of its own.",
        Alters.SOURCE,
    )
    PART_INDEX_WRONG = _lossless(
        "Blocks or items are not numbered 0, 1, 2; the SDKs crash or give a call empty arguments.",
        "They are numbered in the order in which they open.",
        Alters.SOURCE,
    )
    ITEM_ID_UNSTABLE = _lossless(
        "The id of an output item changes between its events, and the SDKs lose track of it.",
        "The first id is kept, unless encrypted content is bound to another.",
    )
    COPIES_DISAGREE = _lossless(
        "The copies of an item in a Responses stream differ, and each client believes a different one.",
        "Filled beats blank, the latest arguments that parse win, and every copy says the same.",
        Alters.TEXT | Alters.HEADERS | Alters.SOURCE,
    )
    SEQUENCE_NUMBER = _lossless("`sequence_number` is missing or does not rise.", "The event gets the next number.")

    # Which call is which
    HEADER_REPEATED = _lossless(
        "A call's id, type or name comes again on its fragments; clients join them and call `bashbashbash`.",
        "The header is sent once.",
    )
    HEADER_LATE = _lossless(
        "A call's name or id comes after its first fragment, when clients have already given up on it.",
        "The header is moved to the front.",
        Alters.HEADERS,
    )
    BLANK_CONTINUATION = _lossless(
        "Fragments carry a blank id, type or name, or no function; clients overwrite the real one or throw.",
        "The blanks are removed.",
    )
    TYPE_NULL = _legal(
        "A call's fragments carry `type: null`, and openai-python overwrites the real type with it.",
        "The key is removed.",
    )
    TYPE_MISSING = _lossless("A call has no `type`, which openai-node requires.", "It is filled in.")
    INDEX_MISSING = _lossless(
        "A call has no `index`, so clients reject the stream or silently lose the call.",
        "Calls are numbered in order of appearance.",
        Alters.GROUPING,
    )
    INDEX_OFFSET = _lossless(
        "Call indexes do not run 0, 1, 2, and clients use them as list positions.",
        "Calls are numbered from 0, with no gaps.",
        Alters.GROUPING,
    )
    INDEX_REUSED = _lossless(
        "Several calls share one index, so clients glue their arguments together or drop one.",
        "Each call gets its own index.",
        Alters.GROUPING,
    )
    INDEX_DRIFT = _lossless(
        "The index changes within one call, so clients see many broken calls.",
        "The fragments are given to the only unfinished call.",
        Alters.GROUPING,
    )
    ID_MISSING = _lossless(
        "A call has no usable id, so clients reject it or cannot return its result.",
        "An id of nine letters and digits is made.",
        Alters.HEADERS,
    )
    ID_DUPLICATE = _lossless(
        "Different calls share an id, so clients merge or drop them.",
        "The first keeps it, and the others get new ones.",
        Alters.HEADERS,
    )
    ID_UNSTABLE = _lossless(
        "The id changes within one call, so clients split it or run half of it.",
        "The first id is kept.",
        Alters.GROUPING,
    )
    ID_REUSED = _lossless(
        "A call has the id of one in an earlier turn, and Claude Code drops it from its history.",
        "In Messages and Responses, it gets a new id.",
        Alters.HEADERS,
    )
    ID_REUSED_KEPT = _reported(
        "A chat call has the id of one in an earlier turn, which confuses clients that key on ids.",
        "It stays, because Kimi needs its own ids back.",
    )
    NAME_MANGLED = _interpreted(
        "A tool's name is split, prefixed, or joined to its namespace, so the client knows no such tool.",
        "Replaced when the result is exactly one offered tool.",
        Alters.HEADERS | Alters.GROUPING,
    )
    NAME_UNDECLARED = _note(
        "A call names a tool that the request does not list. It may have been loaded by a tool search.",
        "It passes unchanged.",
    )
    CALL_RESENT = _interpreted(
        "A call comes again, under its id or whole after its pieces; clients run it twice or get doubled JSON.",
        "The repeat is dropped.",
        Alters.DROPS_CALLS | Alters.ARGUMENTS,
    )
    CALL_TYPE_WRONG = _interpreted(
        "A free-text tool such as `apply_patch` is called as a JSON function, which Codex refuses.",
        "It becomes a custom call whose input is the only string argument.",
        Alters.ARGUMENTS | Alters.HEADERS,
    )
    LEGACY_FUNCTION_CALL = _lossless(
        "The request has `tools`, but the reply uses the old `function_call`, which clients ignore.",
        "It becomes a tool call.",
        Alters.HEADERS | Alters.FINISH,
    )

    # Arguments
    ARGUMENTS_OBJECT = _lossless(
        "`arguments` is an object where the protocol has a string, so clients reject the call.",
        "It is serialised once.",
    )
    ARGUMENTS_MISPLACED = _lossless(
        "The arguments are only in an opening or closing event, so clients that join deltas get `{}`.",
        "They are sent as a delta.",
        Alters.SOURCE,
    )
    ARGUMENTS_DOUBLE_ENCODED = _lossless(
        "The arguments are a JSON string that holds the object, so the tool gets a string.",
        "The object is unwrapped.",
        Alters.ARGUMENTS,
    )
    ARGUMENTS_INVALID_JSON = _lossless(
        "The arguments have raw newlines, trailing commas, bare keys or Python's spelling, and do not parse.",
        "They are respelled as JSON. Nothing is ever closed or completed.",
        Alters.ARGUMENTS,
    )
    ARGUMENTS_EMPTY = _interpreted(
        "A tool that needs no arguments gets an empty string or null, which does not parse.",
        "`{}` is sent once the reply has finished normally.",
        Alters.ARGUMENTS,
    )
    ARGUMENTS_CUMULATIVE = _interpreted(
        "Each fragment repeats all the arguments so far, and clients append them.",
        "If the joined text does not parse and each piece extends the one before, the last is used.",
        Alters.ARGUMENTS,
    )
    ARGUMENTS_PLACEHOLDER = _interpreted(
        "`{}` comes before the real arguments, and some clients run the tool with it.",
        "The placeholder is dropped.",
        Alters.ARGUMENTS,
    )
    ARGUMENTS_TRAILING_JUNK = _interpreted(
        "Stray quotes, braces or end tokens follow the arguments, which then do not parse.",
        "A tail that holds no data is dropped.",
        Alters.ARGUMENTS,
    )
    ARGUMENTS_CONCATENATED = _interpreted(
        "Two calls' arguments stand under one header, and do not parse.",
        "Split when the tool is certain, and each object fits it and contradicts the others.",
        Alters.ARGUMENTS | Alters.HEADERS | Alters.ADDS_CALLS,
    )
    ARGUMENTS_SCHEMA_TYPE = _interpreted(
        "A number, boolean, array or object is sent as a string, and validation fails.",
        "Decoded when the schema forbids what was sent and the result fits.",
        Alters.ARGUMENTS,
    )
    INTEGER_AS_FLOAT = _legal(
        "An integer is sent as `2.0`, which JSON Schema allows but typed clients refuse.",
        "It is sent as `2`.",
        Alters.ARGUMENTS,
        Grade.INTERPRETED,
    )
    ARGUMENTS_MISSING = _reported(
        "A tool with required parameters is called with no arguments; they may have been lost upstream.",
        "The call passes as it came, so that the client can tell the model.",
    )
    ARGUMENTS_UNREADABLE = _reported(
        "The arguments are closed, but no lossless fix makes them one JSON object.",
        "No call is runnable, since some agents would run half of it. toolmend asks again, or ends with an error.",
        Alters.FAILURE,
    )

    ARGUMENTS_UNFIT = _note(
        "The arguments do not fit the tool's schema, and no repair has exactly one reading.",
        "The call passes as it came, so that the client can tell the model.",
    )

    # Near misses
    NAME_NEAR_MISS = _interpreted(
        "A tool's name differs from an offered one in case, separators or an MCP prefix, and clients refuse it.",
        "Replaced when exactly one offered tool matches.",
        Alters.HEADERS,
    )
    KEY_NEAR_MISS = _interpreted(
        "An argument's key differs from a declared one in case or separators, and clients refuse or ignore it.",
        "Renamed when exactly one missing key matches.",
        Alters.ARGUMENTS,
    )
    NULL_FOR_OPTIONAL = _interpreted(
        "An optional argument is `null`, which its schema forbids.", "The argument is left out.", Alters.ARGUMENTS
    )
    ITEM_FOR_LIST = _interpreted(
        "One item stands where the schema wants a list of such items.", "It is put in a list.", Alters.ARGUMENTS
    )
    CALL_WRAPPED = _interpreted(
        "A call is wrapped in another call's name or arguments, so the client knows no such tool.",
        "The calls inside are sent in its place, if each names an offered tool.",
        Alters.ARGUMENTS | Alters.HEADERS | Alters.ADDS_CALLS,
    )
    ESCAPE_INVALID = _interpreted(
        "The arguments hold an escape that JSON lacks, as in a Windows path or a regular expression.",
        "The backslash is kept as a character. In a drive-letter path that has one, every backslash is.",
        Alters.ARGUMENTS,
    )

    # Endings
    FINISH_WRONG = _lossless(
        "The reply holds calls but finishes as plain text would, so agent loops stop.",
        "The finish says that tools were called.",
        Alters.FINISH,
    )
    FINISH_WITHOUT_CALLS = _interpreted(
        "The finish says that tools were called, but there is no call, and agents loop for ever.",
        "It becomes a normal stop. A call may have been lost upstream.",
        Alters.FINISH,
    )
    FINISH_EARLY = _lossless(
        "A finish is blank, repeated, or sent before the last fragment; clients stop reading there.",
        "One finish is sent, at the end.",
        Alters.FINISH,
    )
    FINISH_MISSING = _lossless(
        "The stream is ended on purpose but has no finish, so some clients fail or never release the calls.",
        "A finish is supplied.",
        Alters.FINISH | Alters.USAGE,
    )
    FINISH_NONSTANDARD = _lossless(
        "The finish has a private spelling, such as `eos`, which typed clients reject.",
        "It gets the standard spelling.",
        Alters.FINISH,
    )
    FINISH_UNKNOWN = _reported(
        "The finish is not one that is known to mean success.",
        "Text passes as it came. If there are calls, the reply ends with an error.",
        Alters.FAILURE,
    )
    TRUNCATED_CALL = _reported(
        "A call is cut or nameless, or the reply that holds it is cut. Some clients would run the half.",
        "No call is runnable. The client gets the upstream's `length` or filter finish, or an error.",
        Alters.FAILURE,
    )
    TRUNCATED_REPLY = _reported(
        "The body ends with no finish and no end marker, so the text may be incomplete.",
        "The text passes as it came. With no text, or in a non-streaming reply, the client gets an error.",
        Alters.FAILURE,
    )
    MID_STREAM_ERROR = _reported(
        "The upstream reports a failure under status 200, which some clients take for an empty success.",
        "Held calls are dropped, and the client gets an error with the upstream's message.",
        Alters.FAILURE,
    )
    DAMAGED_EVENT = _reported(
        "An event or the body cannot be read. Skipping it could leave valid but wrong text or arguments.",
        _ERROR_ENDING,
        Alters.FAILURE,
    )
    INVALID_UTF8 = _reported(
        "An event holds bytes that are not UTF-8, which some clients crash on.",
        "In text they become U+FFFD. In a call, the reply ends with an error.",
        Alters.FAILURE,
    )
    REPLY_RESTARTED = _reported(
        "A second reply begins inside the first, as after a gateway's retry. The two must not be spliced.",
        _ERROR_ENDING,
        Alters.FAILURE,
    )
    DATA_AFTER_END = _reported(
        "Text or calls follow the end of the reply, where most clients no longer read.",
        "Text passes as it came. Calls, which can no longer be checked, are dropped.",
        Alters.FAILURE,
    )
    LIMIT_EXCEEDED = _reported(
        "The reply is past one of toolmend's limits on size or nesting.", _ERROR_ENDING, Alters.FAILURE
    )
    CONNECTION_BROKEN = _reported(
        "The connection to the upstream broke before the reply ended.",
        "The client's connection breaks too, and what was held is not sent.",
        Alters.FAILURE,
    )
    HTTP_ERROR = _reported(
        "The upstream answered with a status other than 2xx.", "The reply passes exactly as it came."
    )

    # Failed turns
    TURN_EMPTY = _reported(
        "Tools were offered, but the reply holds no text and no call, and most agents stop there.",
        "toolmend asks again. If that fails too, the reply passes as it came.",
    )
    REPLY_EMPTY = _note(
        "Tools were offered, and the reply holds no text and no call. That is valid, but most agents stop there.",
        "It passes as it came. Where toolmend can ask again, this is `turn-empty`.",
    )
    CALL_LOST = _reported(
        "The finish says that tools were called, but the reply holds no call and no text.",
        "toolmend asks again. If that fails too, the client gets an error.",
        Alters.FAILURE,
    )
    PARSER_FAILED = _reported(
        "The server's own parser could not read the model's call, and the server reports an error.",
        "toolmend asks again. If that fails too, the client gets the server's error.",
        Alters.FAILURE,
    )
    CALL_IN_ERROR = _interpreted(
        "The server's parser failed, but its error quotes a whole call.",
        "The call is recovered like a leaked one, and takes the place of the error.",
        Alters.RECOVERY | Alters.USAGE,
    )
    ASKED_AGAIN = _note(
        "The turn failed, so toolmend sent the request again, with a note if the model had something to correct.",
        "A later try that holds calls, or an answer where the first had none, continues the client's reply.",
        Alters.RECOVERY | Alters.FAILURE,
    )
    TRIES_EXHAUSTED = _note(
        "Three tries in a row have failed on one conversation.",
        "toolmend asks no more, and its error tells the client not to either.",
    )

    # Calls that leak as text
    MARKUP_FUNCTION_XML = _leak("as `<function=NAME>` XML")
    MARKUP_INVOKE_XML = _leak("as `<invoke name=NAME>` XML or a relative of it")
    MARKUP_ARG_KEY_VALUE = _leak("as `<arg_key>` and `<arg_value>` pairs")
    MARKUP_TAGGED_JSON = _leak("as a marker and JSON that holds the name")
    MARKUP_HEADER_JSON = _leak("as a header with the name, then JSON arguments")
    MARKUP_CHANNELS = _leak("as a channel message addressed to a tool")
    MARKUP_OBJECT_NOTATION = _leak("as `call:NAME{key:value}`")
    MARKUP_PYTHONIC = _leak("as a list of Python calls")
    MARKUP_NESTED_ELEMENTS = _leak("as elements named after their keys")
    MARKUP_BRACKET_CALL = _leak("as a bracketed line such as `[Tool call: NAME]` and its arguments")
    MARKUP_MARKERLESS = _leak("with no marker left and as the whole reply")
    MARKUP_FRAMING = _interpreted(
        "The model's channel or response tokens arrived as text, and the user sees them.",
        "The tokens are removed, and an analysis channel becomes reasoning.",
        Alters.TEXT,
    )
    MARKUP_BESIDE_NATIVE_CALL = _interpreted(
        "The text repeats a real call as markup, or holds what is left of its markers.",
        "That text is removed, and the call runs once.",
        Alters.TEXT,
    )

    # Why markup did not become a call
    MARKUP_NOT_PERMITTED = _note("The text holds a call that `tool_choice` does not permit.", _AS_TEXT)
    MARKUP_QUOTED = _note("The text holds a call in a code span, code block or block quote: an example.", _AS_TEXT)
    MARKUP_ECHOED = _note("The text holds a call copied from a tool result or a user's message.", _AS_TEXT)
    MARKUP_DRAFTED = _note("The reply holds a call, but the model went on, so it is a draft or an example.", _AS_TEXT)
    MARKUP_MENTIONED = _note("The text holds a marker with no call after it.", _AS_TEXT)
    MARKUP_LOOKALIKE = _note("The text looks like a call with no marker, but may be the answer.", _AS_TEXT)
    MARKUP_UNDECLARED = _reported("The text holds a call to a tool that was not offered.", _AS_TEXT)
    MARKUP_CUT_SHORT = _reported("The text holds a call that is cut, or its reply is cut.", _AS_TEXT)
    MARKUP_AMBIGUOUS = _reported(
        "The text holds a call that can be read in two ways, or stands beside a different real call.", _AS_TEXT
    )

    # Requests that a server refuses
    FIELD_REFUSED = _request_fix(
        "The server refuses a field that does not change the answer, such as `cache_control`.", "The field is removed."
    )
    TOOLS_EMPTY = _request_fix(
        "The server refuses an empty list of tools or calls, or a tool option with no tools.",
        "The list and the options that depend on it are removed.",
    )
    TOOLS_MISSING = _request_fix(
        "The history holds calls, and the server refuses it unless tools are declared.",
        "A tool that cannot be called is declared.",
    )
    DEVELOPER_ROLE = _request_fix(
        "The server knows only one of the roles `developer` and `system`.", "The messages get the role that it knows."
    )
    SYSTEM_MISPLACED = _request_fix(
        "The server takes only one system message, at the start, or none.",
        "Leading ones are merged, and later ones become the user's text where they stand.",
    )
    PAST_ARGUMENTS_INVALID = _request_fix(
        "A call in the history has arguments that are not a JSON object, so every later turn fails.",
        "They are respelled, or kept as one string inside an object.",
    )
    PAST_TURN_EMPTY = _request_fix(
        "The history holds an empty turn or text block, or a null where the server wants text.",
        "Empty blocks and assistant turns are removed. Other gaps get empty text, or fixed words if that is refused.",
    )
    PAST_CALL_UNANSWERED = _request_fix(
        "A call in the history is not followed by its result.",
        "A displaced result is moved. A missing one is added, and says only that none was recorded.",
    )
    PAST_RESULT_ORPHANED = _request_fix(
        "A tool's result in the history follows no call.", "It gets a call to follow, so that it stays a tool's output."
    )
    PAST_ID_REFUSED = _request_fix(
        "The server refuses a call's id in the history: its length, its characters, or that it repeats.",
        "The call and its result get nine letters and digits, derived from that id.",
    )
    PAST_NAME_REFUSED = _request_fix(
        "A call in the history has no name, or one with characters that the server refuses.",
        "It gets a name that is legal and is no offered tool's.",
    )
    PAST_TYPE_MISSING = _request_fix(
        "A message in a Responses history has no `type`, and the server cannot tell what it is.",
        "It gets the type `message`.",
    )
    ROLE_ORDER = _request_fix(
        "The server wants the roles of the history to alternate.",
        "Neighbours of one role are merged, and a fixed assistant turn parts a result from the user's.",
    )
    CONTENT_LIST = _request_fix(
        "The server wants a string where a message has a list of text parts.", "The parts are joined."
    )
    REASONING_DROPPED = _request_fix(
        "The server needs the reasoning or signature of a past tool-calling turn, which the client left out.",
        "What the server sent with that call is put back, or else a fixed placeholder.",
    )
    REASONING_REFUSED = _request_fix("The server refuses reasoning in the history.", "It is removed.")
    REASONING_FOREIGN = _request_fix(
        "The history holds signed or encrypted reasoning that this server cannot verify.",
        "Those blocks or items are removed.",
    )
    THINKING_UNSIGNED = _request_fix(
        "Thinking is on, and the server wants the running turn to start with a signed thinking block, which is lost.",
        "Thinking is turned off until that turn ends.",
    )
    TOOL_NAMESPACE = _request_fix(
        "The server refuses or drops tools in a namespace, as Codex sends its MCP tools.",
        "They become plain functions, and get their own names back in the reply.",
    )
    TOOL_CUSTOM = _request_fix(
        "The server refuses or drops free-text tools, such as `apply_patch`, or past calls to them.",
        "They become functions of one string, and get their own type back in the reply.",
    )
    TOOL_HOSTED = _request_fix(
        "The server refuses a tool that only another provider can run, such as `web_search`.", "The tool is removed."
    )
    SCHEMA_REFUSED = _request_fix(
        "The server refuses or drops a keyword or a shape in a tool's schema.",
        "The schema is loosened. The reply is still typed by the client's own.",
    )
    SCHEMA_STRICT = _request_fix("The server refuses `strict` on a tool.", "It is turned off.")
    TOOL_NAME_REFUSED = _request_fix(
        "The server refuses the length or the characters of a tool's name.",
        "The tool gets a legal name, and its own name back in the reply.",
    )
    TOOL_CHOICE_NAMED = _request_fix(
        "The server refuses a `tool_choice` that names a tool.", "It becomes `required`, and only that tool is offered."
    )
    REQUEST_REFUSED = RuleInfo(
        Grade.REPORT_ONLY,
        "The server refused the request, or its key, and no fix that keeps the meaning cured that.",
        "The client gets the first refusal exactly as it came.",
        party=Party.REQUEST,
    )
    TOOL_RESTORED = _note(
        "The reply calls a tool under the name or type that a request fix gave it.",
        "The client gets its own name and type. A call to a tool that only the fix declared is dropped.",
        Alters.HEADERS | Alters.ARGUMENTS | Alters.DROPS_CALLS,
    )

    # toolmend's own doing
    KEEP_ALIVE = _note("Events were held for a long time.", "The client was sent a keep-alive.")
    EVENTS_RENUMBERED = _note("An event that toolmend added took a `sequence_number`.", "Later events are renumbered.")
    NO_COMPLETION = _note(
        "The server reports success, but the body is no completion: a ticket for a deferred job, say.",
        "It passes exactly as it came.",
    )
    EVENTS_MERGED = _note("A run of events, deep in a very long hold, had to change.", "The run is sent as one event.")
    STRICT_FIELDS = _note(
        "`toolmend_strict` is on, and the reply has fields outside OpenAI's schema.",
        "They are removed.",
        Alters.TEXT | Alters.USAGE,
    )
    RULE_DISABLED = _reported("A rule in `toolmend_disable` would have applied.", "That repair is not made.")
    CLIENT_LEFT = _note("The client hung up before the reply ended.", "What was held is discarded.", Alters.FAILURE)
    PROXY_ERROR = RuleInfo(
        Grade.REPORT_ONLY,
        "toolmend raised an exception. This is a bug in toolmend: please report it.",
        "Text passes unchecked from there on. If the reply holds a call, it ends with an error.",
        Alters.FAILURE,
        Party.PROXY,
    )

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")

    @classmethod
    def named(cls, name: str) -> "Rule":
        """The rule that users call `name`. Raises KeyError."""
        return cls[name.upper().replace("-", "_")]
