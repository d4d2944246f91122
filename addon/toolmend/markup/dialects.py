"""Every spelling that recovery knows. `Markers` says what a spelling may contain."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from re import escape

from ..rules import Rule

NAME = r"\w[\w./:-]{0,127}+"
SPACE = r"\s{0,32}+"

_BAR = r"[｜|‖]{1,2}"
_PREFIXES = (
    rf"{_BAR}(?:DSML|GCML){_BAR} ?",  # DeepSeek V3.2 and V4, GigaChat 3.5 and 4
    "antml:",  # Anthropic style
    "atem:",  # Muse
    "steptml:",  # Step-3
    r"ifm\|",  # K2 Horizon
)
_PREFIX = f"(?:{'|'.join(_PREFIXES)})?"
_SUFFIX = r"(?::\w{1,32})?"  # Hunyuan names its checkpoint in every tag.
_ATTRIBUTES = r'(?P<attributes>(?:(?:string|type)="\w{1,16}" )?name ?=[^<>\n]{1,300})'
ELEMENT_PREFIX = escape("]<]minimax[>[")


def _tag(name: str) -> str:
    return f"<{_PREFIX}{name}{_SUFFIX}>"


def _end_tag(name: str) -> str:
    return f"</{_PREFIX}{name}{_SUFFIX}>"


def _token(name: str) -> str:
    """A special token, with whichever bars, and with `▁` or `_` between its words."""
    return f"<[｜|]{name.replace('_', '[_▁]')}[｜|]>"


def _plamo(name: str) -> str:
    return rf"<\|plamo:{name}:plamo\|>"


def _delimited(verb: str, inside: str) -> str:
    """A tag made of two special tokens, which a server may have put spaces round."""
    return rf"<\|{verb}\|> ?{inside} ?<\|sep\|>"


def _word(word: str) -> str:
    """A marker that is a plain word. It cannot stand in mid-sentence, so prose and code seldom wait for it."""
    return rf"""{word[0]}(?<![\w,=('"\[].)(?<![\w,=] .){word[1:]}"""


class Sign(Enum):
    """The kinds of marker that need no row of their own."""

    CLOSER = auto()
    VALUE_END = auto()
    KEY = auto()
    BARE_HEADER = auto()
    NESTED_HEADER = auto()
    NOTATION_HEADER = auto()
    MESSAGE_HEADER = auto()
    MESSAGE_END = auto()
    THINK_END = auto()


@dataclass(frozen=True, eq=False)
class Wrapper:
    """Markers that stand round calls. What follows the opener, not the opener, decides the grammar."""

    opener: str
    closer: str = ""
    bare_name: bool = False  # A tool's name may follow it directly. JSON and headers always may.
    ordinary: bool = False  # It also occurs in ordinary text, where it is not worth a finding.


def _element(name: str, *, bare_name: bool = False) -> Wrapper:
    return Wrapper(_tag(name), _end_tag(name), bare_name)


_CALL = "(?:(?:iquest|iquestcoder|longcat|zyphra)_|(?:ernie|minimax|seed):)?tool_call"
OPENER_AFTER_NAME = r"<\|content_invoke_tool_json\|>"

WRAPPERS = (
    _element(_CALL, bare_name=True),  # Qwen, Hermes, GLM and most others
    _element("function_calls", bare_name=True),  # Anthropic style, DeepSeek V3.2, Muse, OLMo 3
    _element("tool_?calls"),  # DeepSeek V4, GigaChat, Hunyuan, K2 Horizon
    _element("(?:dots_)?function_call"),  # dots, Granite 20B
    _element("TOOLCALL"),  # Nemotron Nano
    Wrapper(f"<{_PREFIXES[0]}(?:calls|tool)>", f"</{_PREFIXES[0]}(?:calls|tool)>"),  # DeepSeek V4.1
    Wrapper(f"<{_PREFIXES[0]}(?:tool_|function_)?calls(?=[\n<])"),  # With its last character lost
    Wrapper("<tools>", ordinary=True),  # Qwen2.5-Coder
    Wrapper(f"{ELEMENT_PREFIX}<tool_call>", f"{ELEMENT_PREFIX}</(?:tool_call|invoke)>"),  # MiniMax M3
    Wrapper(_token("tool_calls_begin"), _token("tool_calls_end")),  # DeepSeek V3, Step-3
    Wrapper(_token("tool_call_begin") + f"{SPACE}function{_token('tool_sep')}(?=[^{{])", bare_name=True),
    Wrapper(_token("tool_call_begin"), _token("tool_call_end"), bare_name=True),  # DeepSeek V3.1, Kimi K2
    Wrapper(_token("tool_calls?_section_begin") + r"[^<]{1,80}+(?=<\|tool_call_begin\|>)"),  # With junk
    Wrapper(_token("tool_calls?_section_begin"), _token("tool_calls?_section_end")),  # Kimi K2
    Wrapper(_delimited("open", "tools"), _delimited("close", "(?:tools|response|message)")),  # Kimi K3
    Wrapper(r"\[TOOL_CALLS\]", bare_name=True),  # Mistral
    Wrapper(_plamo("begin_tool_requests?"), _plamo("end_tool_(?:requests?|arguments)")),  # PLaMo 3
    Wrapper(_plamo("begin_tool_name"), bare_name=True),
    Wrapper(r"<\|tool_call>:"),  # With a stray colon
    Wrapper(r"<\|tool_call\|?>", r"<(?:\|/)?tool_call\|>", bare_name=True),  # Gemma 4, Granite 3.0
    Wrapper("<start_function_call>", "<end_function_call>"),  # FunctionGemma
    Wrapper(_token("tool_call_start"), bare_name=True),  # LFM2
    Wrapper(_token("python_start"), _token("python_end"), bare_name=True),  # Llama 4
    Wrapper(_token("python_tag"), bare_name=True),  # Llama 3
    Wrapper(_word("functools") + r"(?= ?\[)", ordinary=True),  # Phi-4-mini
    Wrapper(_token("START_ACTION"), _token("END_ACTION")),  # Cohere
    Wrapper(r"<\|action_start\|> ?<\|plugin\|>", _token("action_end")),  # InternLM
    Wrapper(_token("tools_prefix"), _token("tools_suffix")),  # Apertus
    Wrapper(rf"<\|message_model\|>(?:{NAME})?{OPENER_AFTER_NAME}"),  # Inkling
    Wrapper(OPENER_AFTER_NAME),
    Wrapper(rf"<\|message_sep\|>{SPACE}(?:function call<\|role_sep\|>|<\|function_call\|>)"),  # GigaChat 3
    Wrapper(_word("function call") + r"<\|role_sep\|>"),
    Wrapper(_token("function_call")),
    Wrapper("<ctrl3>", "<ctrl4>"),  # Ergo
    Wrapper(r"\[TOOL_(?:CALL|REQUEST)\]", r"\[(?:/TOOL_CALL|END_TOOL_REQUEST)\]"),  # Taught by some servers' prompts
)


@dataclass(frozen=True, eq=False)
class NamingMarker:
    """A marker that captures `name`. JSON follows it, or arguments in parentheses."""

    rule: Rule
    spelling: str


NAMING_MARKERS = (
    NamingMarker(Rule.MARKUP_FUNCTION_XML, rf"<function=(?P<name>{NAME})[ =,]{{0,2}}+(?=[{{(])"),  # Llama 3, on Groq
    NamingMarker(  # Any model that imitates a history in which calls were written out.
        Rule.MARKUP_BRACKET_CALL,
        rf"\[(?:[Tt]ool[ _][Cc]all|TOOL[ _]CALL|Calling tool): ?(?P<name>{NAME})(?=[\s({{\]])",
    ),
)


@dataclass(frozen=True, eq=False)
class Tags:
    """A dialect of the tag machine: a header, then keys and raw values, then a closer."""

    rule: Rule
    header: str  # It captures `name` or `attributes`.
    keys: Sequence[str]  # Each captures `key` or `attributes`, and perhaps `type`.
    value_end: str
    call_end: str
    wrapped: bool = False  # The header is a wrapper and a name, which other grammars also begin with.
    padded: bool = False  # A newline on each side of a value is markup.
    xml_values: bool = False  # A value is CDATA, or has entities.


_KEY, _KEY_END = _tag("(?:arg|param)_key"), _end_tag("(?:arg|param)_key")
_TYPE = rf"(?:{SPACE}{_tag('arg_type')}(?P<type>[^<]{{0,64}}){_end_tag('arg_type')})?"
# The key's closer may be doubled. Either it or the value's opener may be lost.
_VALUE = f"{_TYPE}{SPACE}{_tag('(?:arg|param)_value')}"
_NO_VALUE = rf"(?P<unopened>{_KEY_END})\n?"

KEY_VALUE_PAIRS = Tags(  # GLM, Ling, Laguna, Spark, Hunyuan, IQuest, K2 Horizon, Xing
    Rule.MARKUP_ARG_KEY_VALUE,
    header=f"{_tag(_CALL)}(?P<name>{NAME})",
    keys=[rf"{_KEY}(?:{_KEY})?(?P<key>[^<]{{1,128}}){end}" for end in (f"(?:{_KEY_END}){{0,2}}{_VALUE}", _NO_VALUE)],
    value_end=_end_tag("(?:arg|param)_value"),
    call_end=_end_tag(_CALL),
    wrapped=True,
)
KEYS_WITHOUT_OPENER = [
    rf"(?:<tool_call>)?(?P<key>[\w.-]{{0,64}}+){end}" for end in (f"(?:{_KEY_END}){{1,2}}{_VALUE}", _NO_VALUE)
]
NAME_END = _tag("tool_sep")
DAMAGED_VALUE_END = "<|sep|>"  # Plain text. What is left of Kimi K3's closer when a server drops some of its tokens.

TAGS = (
    Tags(  # Qwen3-Coder and later, Nemotron 3, Granite 4.2, Step-3.5, MiMo, Seed-OSS, ZAYA
        Rule.MARKUP_FUNCTION_XML,
        header=r"""<function ?= ?["']?(?P<name>[^<>"'\s]{1,128})["']? ?>""",
        keys=[r"""<parameter ?= ?["']?(?P<key>[^<>"'\n]{1,128})["']?>"""],
        value_end="</parameter>",
        call_end="</function>",
        padded=True,
    ),
    Tags(  # Anthropic style, DeepSeek DSML, GigaChat GCML, MiniMax M2, Muse, ERNIE 5.5, dots, Step-3
        Rule.MARKUP_INVOKE_XML,
        header=rf"<{_PREFIX}invoke\s{{1,4}}{_ATTRIBUTES}>",
        keys=[rf"<{_PREFIX}parameter\s{{1,4}}{_ATTRIBUTES}>"],
        value_end=_end_tag("parameter"),
        call_end=_end_tag("invoke"),
    ),
    Tags(  # Kimi K3
        Rule.MARKUP_INVOKE_XML,
        header=_delimited("open", r"call (?P<attributes>[^\n|]{1,300})"),
        keys=[_delimited("open", r"argument (?P<attributes>[^\n|]{1,300})")],
        value_end=_delimited("close", "argument"),
        call_end=_delimited("close", "call"),
    ),
    Tags(  # MiniCPM5. Some servers lose its spaces, or leave them as the tokenizer spells them.
        Rule.MARKUP_INVOKE_XML,
        header=f"<function[ Ġ]?{_ATTRIBUTES}>",
        keys=[f"<param[ Ġ]?{_ATTRIBUTES}>"],
        value_end="</param>",
        call_end="</function>",
        xml_values=True,
    ),
    Tags(  # Beam
        Rule.MARKUP_CHANNELS,
        header=rf"to=(?P<name>{NAME})<\|channel\|>analysis <\|constrain\|>xml<\|message\|>",
        keys=[f"<rfl:parameter {_ATTRIBUTES}>"],
        value_end="</rfl:parameter>",
        call_end=r"<\|(?:end|call)\|>",
        wrapped=True,
        padded=True,
    ),
    KEY_VALUE_PAIRS,
)

# What may stand between a bare name and its JSON arguments.
ARGUMENT_LEADS = (
    _token("tool_call_argument_begin"),  # Kimi K2
    _token("tool_sep"),  # DeepSeek V3.1
    r"\[CALL_ID\](?P<id>[\w-]{1,64}+)(?=[^\w-])",  # Mistral
    r"\[ARGS\]",
    _plamo("(?:end_tool_name|begin_tool_arguments)"),
    r"<\|plamo:constrain\|>json",
    r"<\|plamo:msg\|>",
)

FUNCTION_KEY = "<parameter ?="
BARE_HEADER = rf"(?:(?:function)?=)?(?P<name>{NAME})>(?=\r?\n?{FUNCTION_KEY})"  # Function XML's, with its start lost
NESTED_HEADER = rf"{ELEMENT_PREFIX}<invoke {_ATTRIBUTES}>"  # MiniMax M3
NOTATION_HEADER = _word("call:") + rf"(?P<name>{NAME}) ?(?=[{{(])"  # Gemma 4, FunctionGemma
STRING_DELIMITERS = ('<|"|>', "<escape>")  # Plain text, not patterns.

# Harmony, Muse and Beam frame each message with a header that says whom it is for. So does Inkling.
_ROUTE = (
    rf"(?: {{0,2}}(?:to={NAME}|<\|channel\|> ?(?:analysis|commentary|final)|<\|constrain\|> ?\w{{0,16}}+"
    r"|json|code)){0,6} ?<\|message\|>"
)
_ROLE = r"<\|start\|> ?[Aa]ssistant"
MESSAGE_HEADERS = (
    rf"<\|(?:end|eom)\|>{SPACE}{_ROLE}{_ROUTE}",
    _ROLE + _ROUTE,
    rf"<\|channel\|> ?(?:analysis|commentary|final){_ROUTE}",
    r"<\|message_model\|><\|content_(?:text|thinking)\|>",
)
# The prompt has already written the beginning of the first header.
FIRST_MESSAGE_HEADERS = (f"(?:commentary |analysis )?to={NAME}{_ROUTE}", r"<\|content_(?:text|thinking)\|>")
MESSAGE_ENDS = (r"<\|(?:end|call|return|eom|eot|end_message|content_model_end_sampling)\|>",)
REASONING_ROUTES = r"<\|channel\|> ?analysis|to=self\b|<\|content_thinking\|>"
RESPONSE_OPENER = _delimited("open", "response")  # Kimi K3
RESPONSE_CLOSER = _delimited("close", "(?:response|message)")

# Harmony, when the server has stripped its tokens.
STRIPPED_ANALYSIS = r"analysis(?=[^a-z\s_.,:;()=/-])"
STRIPPED_FINAL = "assistantfinal"
_STRIPPED_ROUTE = rf"to=functions\.(?P<name>{NAME})(?: ?(?:commentary|analysis|json|code)){{0,2}} ?(?=\{{)"
STRIPPED_HEADER = f"assistant(?:commentary|analysis)? ?{_STRIPPED_ROUTE}"
FIRST_STRIPPED_HEADER = f"(?:commentary |analysis )?{_STRIPPED_ROUTE}"

_THINK = r"(?:seed:|mm:|ifm\|)?(?:think(?:ing|_fast|_faster)?|thought)" + _SUFFIX
THINK_OPENERS = (
    f"<{_THINK}>",
    r"\[THINK\]",
    _delimited("open", "think"),
    _token("START_THINKING"),
)
THOUGHT_CHANNEL_OPENERS = (r"<\|channel>thought\n", r"<\|channel>thought(?=[^\n])")  # Gemma 4
THOUGHT_CHANNEL_CLOSER = r"<channel\|>"
THINK_CLOSERS = (
    f"</{_THINK}>",
    r"\[/THINK\]",
    THOUGHT_CHANNEL_CLOSER,
    _delimited("close", "think"),
    _token("END_THINKING"),
)

CLOSERS = (
    *(wrapper.closer for wrapper in WRAPPERS if wrapper.closer),
    "</_call>",
    *dict.fromkeys(tags.call_end for tags in TAGS if not tags.wrapped),
)
TAG_OPENER = _tag(_CALL)
TAG_CLOSERS = tuple(closer for closer in CLOSERS if closer.startswith("</"))

# These belong to a call that they follow, and mean nothing elsewhere.
SPECIAL_TOKEN = r"<[｜|][\w▁:]{1,40}+[｜|]>"  # One that is no marker is taken to end the turn.
TOOLS_CLOSER = "</tools>"  # Only after JSON. After tags, it ends a list of tools.
TRAILERS = (
    r"<(?:\|tool_response|turn\||start_function_response|end_of_turn|(?:seed:)?eos|/s)>",
    r"\[e~\[",
    rf"\}}{SPACE}</tool_call>",  # One brace too many.
)
