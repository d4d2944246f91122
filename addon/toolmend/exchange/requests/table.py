"""Which error points at which fix. The rows are in the order in which fixes are applied.

Error texts drift, so a pattern has as few words as will do. It may be loose, because a fix is only taken if the request
really has its fault, and only kept if the server then accepts the request.
"""

from ...rules import Rule
from .fix import Change, Fix
from .fixes import contents, fields, pairing, reasoning, roles, schemas, tools


def _near(one: str, other: str, gap: int = 80) -> str:
    """Both, in either order, close together on one line."""
    return f"(?:{one}).{{0,{gap}}}(?:{other})|(?:{other}).{{0,{gap}}}(?:{one})"


def _any(*patterns: str) -> str:
    return "|".join(patterns)


_FORBIDDEN = (
    r"extra.?(?:forbidden|input|field|key)|extraneous|\bun(?:supported|known|recogni[sz]ed|expected|permitted)"
    r"|(?:\bnot|n't) (?:\w+ ){0,2}(?:support|permit|allow|accept|recogni[sz])|cannot find field|disallowed|不支持"
)
_MISSING = r"missing|required|passed back|must (?:be (?:provided|present|included)|include|have|contain)|缺少"
_EMPTY = r"empty|blank|white ?space|too short|at least (?:1|one)|min\w*.length.{0,4}\b1\b|为空"
_NULL = r"\bnull\b|\bnil\b|\bnone(?:type)?\b"
_ILLEGAL = (
    r"too.long|length|at most|exceed|longer than|pattern|regular expression|regex|a-z|characters|must (?:start|match)"
    r"|alphanumeric|empty"
)
_THOUGHT = r"reasoning|thinking"
_CALL = r"tool.?(?:call|use)|function.?call"
_RESULT = r"tool.?(?:result|output|response|messages?)|function.?(?:response|call.output)|role.{0,3}tool"
_ID = r"(?:call|use).?id|(?:calls|use)[\[\].\d]+id|tool.?(?:call|use) ids?"
_CONTENT_PATH = r"(?:messages|input)\W{0,3}\d+[\w\W]{0,16}(?:content|output)"
_SCHEMA = r"schema|parameters|function.?declarations"

_REASONING_MISSING = _near(_THOUGHT, _MISSING, 60)
_SIGNATURE_MISSING = _near(r"thought.?signature", _MISSING, 60)
_THINKING_FIRST = r"(?:start|begin) with a thinking|expected .?thinking"
_FOREIGN = _any(
    _near("signature", r"invalid|not valid|corrupt|verif|mismatch|field required", 40),
    _near("thinking", r"cannot be modified|invalid .?data", 120),
    r"encrypted.content|decrypt|could not be verified",
)
_FORCED_WHILE_THINKING = _near(r"tool.choice", _THOUGHT + "|reasoner", 120)
_NO_TOOLS = _any(
    _near(
        r"\btools\b|tool_calls", r"empty (?:array|list)|(?:be|non).?empty|too.short|at least (?:1|one)|\[\]|为空", 40
    ),
    _near(
        r"tool.choice|parallel.tool.calls", r"(?:when|if|unless|without|requires?|no) .{0,12}tools|tools.{0,3}must", 60
    ),
)
_TOOL_TYPE = _any(
    _near(r"tools?[ _]types?|types?\W{1,3}of tools?", _FORBIDDEN + "|invalid|must be|only", 40),
    r"tools\W{1,3}\d+\W{1,3}(?:\w+\.)?type\b|tools\W{1,3}\d+\W{1,3}(?:unknown variant|input tag)",
    r"only .{0,16}function.{0,3} (?:tools?|type|is supported)|(?:unsupported|unknown) tool\b",
    _near(r"\bnamespace|custom.{0,2} tool|web.search|image.generation|hosted tool|built.?in tool", _FORBIDDEN, 40),
)
_ITEM_TYPE = r"type of .?item|item.type|input\W{1,3}\d+\W{1,3}type"
_NAME = _any(_near(r"\bname\b", _ILLEGAL), r"(?:invalid|illegal) (?:function|tool).name")
_UNPAIRED = _any(
    _near(_CALL, r"followed by|without|did not have|must have a|not the same number|no (?:matching|corresponding)", 60),
    _near(_RESULT, r"preced|previous|no tool|not found|missing|correspond|matching|must follow|orphan|equal to", 60),
    r"unexpected .?tool.(?:use|call).id|call.?id.{0,60}(?:not found|not match)|role .?tool.? after role",
    r"expected last role|result does not follow",
)
_ALTERNATE = (
    r"alternat|consecutive|successive|(?:2|two) or more assistant|in a row|role .?assistant.? after role .?assis"
)
_EMPTY_TURN = _any(
    _near(r"content|text|message|result|output", _EMPTY, 60),
    _near(r"content|output", _NULL, 40),
    r"either.{0,4}content|content.{0,4}or.{0,4}tool.calls|expected last role",
)
_ROOT = _any(
    r"top.level|at the root|root (?:schema|type|must)|union.discriminator|(?:parameters|input.schema)\W{1,3}type\b",
    _near(_SCHEMA, r"type\W{1,4}object|(?:be|expected) (?:an? |of type )?\W?object|missing|required\b", 60),
)

# Errors for which no change keeps the meaning. They may name any field, so nothing is guessed from them.
NO_GUESS = _any(
    r"context.{0,12}(?:length|window|size|limit)|too many|prompt is too long|rate.?limit|quota|api.?key|overloaded",
    r"maximum (?:of|number)|\bttl\b",
    _FORCED_WHILE_THINKING,
)

FIXES = (
    # First of all, while the calls still have the ids and names that they were remembered by.
    Fix(
        Rule.REASONING_DROPPED,
        reasoning.restore_reasoning,
        _any(_REASONING_MISSING, _SIGNATURE_MISSING, _THINKING_FIRST, _near(_THOUGHT, "preserved")),
        unless=_FORCED_WHILE_THINKING,
        is_safe=True,
    ),
    Fix(
        Rule.REASONING_FOREIGN,
        reasoning.remove_foreign_reasoning,
        _FOREIGN,
        unless=r"missing a thought",
        subjects=reasoning.present_seals,
    ),
    Fix(Rule.REASONING_FOREIGN, reasoning.remove_reasoning_ids, r"not persisted|\brs_.{0,80}not found"),
    Fix(Rule.REASONING_REFUSED, reasoning.remove_reasoning_content, r"content.{0,80}max\w* length (?:of )?0\b"),
    Fix(Rule.REASONING_REFUSED, reasoning.remove_textless_reasoning, r"item\W{1,3}content\W{1,4}is (?:not an|empty)"),
    Fix(
        Rule.REASONING_REFUSED,
        reasoning.remove_reasoning_fields,
        _any(_FORBIDDEN, r"(?:must|should) not|remove"),
        clue=r"reasoning_|extra_content",
        unless=_any(_REASONING_MISSING, _SIGNATURE_MISSING, _FORCED_WHILE_THINKING),
        subjects=reasoning.named_reasoning_fields,
    ),
    Fix(
        Rule.REASONING_REFUSED,
        reasoning.remove_reasoning_blocks,
        _near(
            r"(?:type|tag|variant|value)\W{1,4}(?:redacted_)?(?:thinking|reasoning)\b|thinking block",
            _FORBIDDEN + "|invalid value|not match",
        ),
        clue=_near(r"thinking|reasoning\b", r"messages\W{1,3}\d|input\W{1,3}\d|block|item"),
        unless=_any(_FOREIGN, _THINKING_FIRST),
    ),
    # Tools
    Fix(
        Rule.TOOL_CUSTOM,
        tools.retype_custom_tools,
        _any(_TOOL_TYPE, _ITEM_TYPE, _near("custom_tool_call", _FORBIDDEN + "|invalid")),
        clue=r"\bcustom|tools\W{1,3}\d",
        is_safe=True,
    ),
    Fix(Rule.TOOL_NAMESPACE, tools.flatten_namespaces, _TOOL_TYPE, clue=r"namespace|tools\W{1,3}\d", is_safe=True),
    Fix(
        Rule.TOOL_HOSTED,
        tools.remove_hosted_tools,
        _TOOL_TYPE,
        clue=r"web.search|image.generation|tools\W{1,3}\d+\W{0,3}(?:function|name)?\W{0,4}(?:field required|missing)",
        subjects=tools.refused_tool_types,
    ),
    Fix(
        Rule.TOOL_HOSTED,
        tools.remove_hosted_calls,
        _any(_ITEM_TYPE, r"(?:search|generation|interpreter)_call"),
        is_last_resort=True,
    ),
    Fix(
        Rule.TOOL_NAME_REFUSED,
        tools.rename_tools,
        _NAME,
        clue=r"(?:function|tool)\W{0,3}(?:\d+\W{1,3})?name",
        subjects=tools.name_limit,
    ),
    Fix(
        Rule.PAST_NAME_REFUSED,
        tools.rename_past_calls,
        _NAME,
        clue=r"(?:function|tool.?use|\d)\W{0,3}name",
        subjects=tools.name_limit,
    ),
    Fix(
        Rule.TOOL_CHOICE_NAMED,
        tools.require_only_chosen,
        _near(r"tool.choice", _FORBIDDEN + r"|invalid|string|must be|should be"),
        clue=r"tool.choice",
        unless=_FORCED_WHILE_THINKING,
        is_safe=True,
    ),
    Fix(Rule.TOOLS_EMPTY, tools.remove_empty_tools, _NO_TOOLS, clue=r"\btools\b|tool_calls|tool.choice"),
    Fix(
        Rule.TOOLS_MISSING,
        tools.declare_stub,
        _near(r"tool.?config|\btools\b", r"must be (?:defined|provided|specified)|is required|without|must define", 40),
        unless=r"tool.choice|parallel",
    ),
    Fix(
        Rule.SCHEMA_STRICT,
        tools.relax_strict,
        r"\bstrict\b|(?:supplied|set) (?:and |to )|every key|grammar is too large",
    ),
    Fix(
        Rule.SCHEMA_STRICT,
        tools.remove_strict,
        _near(r"\bstrict\b", r"extra|unknown|unrecogni|cannot find field|is unsupported"),
    ),
    # Schemas
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.replace_non_schemas,
        r"unrecognized schema|unmarshal (?:bool|string)|must be an object|boolean schema",
        clue=_SCHEMA,
    ),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.inline_references,
        r"\$ref|\$defs|resolv\w+ ref|recursive",
        clue=_SCHEMA,
        is_safe=True,
    ),
    Fix(
        Rule.SCHEMA_REFUSED, schemas.make_roots_objects, _any(_ROOT, r"unmarshal array.{0,80}parameters"), clue=_SCHEMA
    ),
    Fix(Rule.SCHEMA_REFUSED, schemas.spell_out_indirections, clue=_SCHEMA, is_safe=True),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.remove_keywords,
        _any(_FORBIDDEN, r"invalid (?:schema )?keyword|is not a .?regex"),
        clue=_SCHEMA,
        unless=r"top.level|at the root",
        subjects=schemas.named_keywords,
    ),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.remove_grammar_constraints,
        r"(?:parse|parsing|compile|invalid) grammar|pattern must|repetitions",
        clue=r"grammar|regex|schema conversion",
    ),
    Fix(Rule.SCHEMA_REFUSED, schemas.remove_odd_enums, _near(r"\benum\b", r"type_string|only.{0,20}string|be empty")),
    Fix(Rule.SCHEMA_REFUSED, schemas.remove_enums_with_slashes, clue=r"invalid arguments passed to the model"),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.respell_tuples,
        _near(r"\bitems\b", r"must be an object|not repeating|not of type"),
        clue=_SCHEMA,
    ),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.infer_types,
        r"type is not defined|must have a .?type"
        r"|\btype\W{1,4}(?:is )?(?:missing|required)|missing .?type|specify the schema type",
    ),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.split_type_lists,
        _any(
            r"not repeating|cannot start list|unmarshal array.{0,80}properties.type",
            _near(r"\btype\b", r"must be a (?:single )?string|unhashable", 30),
        ),
        clue=_SCHEMA,
    ),
    Fix(Rule.SCHEMA_REFUSED, schemas.push_types_down, r"defined in anyof|parent schema"),
    Fix(Rule.SCHEMA_REFUSED, schemas.add_items, _near(r"\bitems\b", _MISSING, 30), clue=_SCHEMA),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.add_properties,
        _near(r"properties", _MISSING, 12),
        unless=r"additionalproperties|every key",
    ),
    Fix(Rule.SCHEMA_REFUSED, schemas.remove_empty_objects, _near("properties", r"non.?empty|not be empty", 30)),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.respell_required,
        _near(r"\brequired\b", r"unmarshal|(?:be an|type) .?array"),
        clue=_SCHEMA,
    ),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.prune_required,
        _near(r"required", r"not defined|undefined|not (?:found )?in properties|not exist|unspecified"),
        clue=_SCHEMA,
    ),
    Fix(
        Rule.SCHEMA_REFUSED,
        schemas.add_required,
        _near(r"\brequired\b", r"(?:be an|type) .?array", 30),
        unless="every key",
    ),
    # The history
    Fix(
        Rule.PAST_ARGUMENTS_INVALID,
        contents.mend_arguments,
        _any(
            _near(r"arguments|tool.?use\W{1,3}input", r"json|invalid|parse|object|dict|string|required"),
            r"looks like object",
        ),
        clue=r"argument|json|expecting|unterminated|extra data|\(char \d|mapping|has no attribute .?items",
        unless=r"passed to the model",
    ),
    Fix(Rule.PAST_TURN_EMPTY, contents.remove_empty, _EMPTY_TURN, clue=_any(_CONTENT_PATH, r"\bcontent\b")),
    Fix(
        Rule.SYSTEM_MISPLACED,
        roles.place_system_first,
        _any(
            _near(
                r"\bsystem\b",
                r"beginning|first|at the start|only (?:one|a single)|multiple|more than one|top.level|position",
                60,
            ),
            r"role\W{1,3}system\W{1,3}after|(?:unexpected|invalid|unknown|unsupported) (?:message )?role\W{1,4}system",
            r"role\W{1,4}input should be .user. or",
        ),
        clue=r"\bsystem\b|\brole",
    ),
    Fix(
        Rule.DEVELOPER_ROLE,
        roles.developer_to_system,
        _any(
            _near(r"\bdeveloper\b", _FORBIDDEN + r"|invalid|not one of|not match"),
            r"(?:unexpected|invalid|unknown|unsupported|incorrect) (?:message )?role(?!.{0,16}after)",
        ),
        clue=r"developer|\brole",
        is_safe=True,
    ),
    Fix(Rule.DEVELOPER_ROLE, roles.system_to_developer, r"system messages? (?:is|are) not allowed|use\W{1,3}developer"),
    Fix(
        Rule.SYSTEM_MISPLACED,
        roles.system_to_user,
        r"system\W{1,2}(?:role|messages?|prompts?|instructions?)? ?(?:is |are )?not (?:supported|allowed|enabled)"
        r"|not support\W{1,3}(?:the )?system",
        is_last_resort=True,
    ),
    Fix(Rule.PAST_RESULT_ORPHANED, pairing.adopt_results, _UNPAIRED, clue=_any(_CALL, _RESULT)),
    Fix(Rule.PAST_CALL_UNANSWERED, pairing.answer_calls, _UNPAIRED, clue=_any(_CALL, _RESULT)),
    Fix(
        Rule.PAST_ID_REFUSED,
        pairing.replace_illegal_ids,
        _near(_ID, _ILLEGAL + "|field required"),
        clue=_ID,
        subjects=pairing.id_limit,
    ),
    Fix(Rule.PAST_ID_REFUSED, pairing.replace_repeated_ids, _near(r"\bids?\b|_id", "unique|duplicate", 40), clue=_ID),
    Fix(
        Rule.PAST_ID_REFUSED,
        pairing.remove_item_ids,
        r"input\W{1,3}\d+\W{1,3}id\b|not persisted|without its required",
        is_last_resort=True,
    ),
    Fix(
        Rule.ROLE_ORDER,
        roles.fill_missing_turns,
        r"alternat|role .?user.? after role .?tool|(?:first|start with an?) .{0,24}user",
        clue=r"\brole",
    ),
    Fix(Rule.ROLE_ORDER, roles.merge_neighbours, _ALTERNATE, clue=r"\brole"),
    Fix(
        Rule.CONTENT_LIST,
        contents.join_parts,
        _any(
            r"(?:sequence|map), expected a string|text.? is not set|unmarshal (?:array|object).{0,60}content",
            _near(
                r"content|output",
                r"(?:must|should) be (?:an? )?(?:valid )?str|expected (?:an? )?str|concatenate str",
                60,
            ),
            r"concatenate str|.list. object has no attribute",
        ),
        clue=_any(_CONTENT_PATH, r"\bcontent\b"),
    ),
    Fix(
        Rule.PAST_TURN_EMPTY,
        contents.give_calls_text,
        _near(r"content", _NULL + r"|required|missing|be (?:a )?(?:valid )?string", 40),
        clue=_CONTENT_PATH,
        unless=_THOUGHT,
        is_last_resort=True,
    ),
    Fix(
        Rule.PAST_TURN_EMPTY,
        contents.avoid_blank_text,
        _near(r"content|text|result|output", _EMPTY, 60),
        clue=_CONTENT_PATH,
        is_last_resort=True,
    ),
    # After the history has its last shape, since calls may have been added to it.
    Fix(
        Rule.REASONING_DROPPED,
        reasoning.pad_calling_turns,
        _REASONING_MISSING,
        clue="reasoning_content",
        unless=_any("signature", "without its required", _THINKING_FIRST, _FORCED_WHILE_THINKING),
        implies=reasoning.restore_reasoning,
    ),
    Fix(
        Rule.REASONING_DROPPED,
        reasoning.pad_all_turns,
        _REASONING_MISSING,
        unless=_any("signature", "without its required", _THINKING_FIRST, _FORCED_WHILE_THINKING),
        is_last_resort=True,
        implies=reasoning.restore_reasoning,
    ),
    Fix(Rule.REASONING_DROPPED, reasoning.pad_signatures, _SIGNATURE_MISSING, implies=reasoning.restore_reasoning),
    Fix(Rule.REASONING_DROPPED, reasoning.pause_thinking, _THINKING_FIRST, is_last_resort=True),
    # Fields
    Fix(
        Rule.FIELD_REFUSED,
        fields.remove_options,
        _FORBIDDEN,
        unless=_any(
            r"tool.choice|value|messages|input\W{1,3}\d|block|\bitem|\bwith (?:function )?tools|budget",
            _REASONING_MISSING,
        ),
        subjects=fields.named_thinking_options,
    ),
    Fix(Rule.FIELD_REFUSED, fields.remove_fields, _FORBIDDEN, clue=".", unless=_NO_TOOLS, subjects=fields.named_fields),
)

# Servers want opposite things. If one changes its mind, the newer lesson replaces the older.
OPPOSITES: tuple[tuple[set[Change], set[Change]], ...] = (
    (
        {reasoning.restore_reasoning, reasoning.pad_calling_turns, reasoning.pad_all_turns, reasoning.pad_signatures},
        {reasoning.remove_reasoning_fields, reasoning.remove_reasoning_blocks},
    ),
    ({roles.developer_to_system}, {roles.system_to_developer}),
    ({contents.give_calls_text}, {contents.avoid_blank_text}),
    ({schemas.add_properties}, {schemas.remove_empty_objects}),
)

# What some servers drop under status 200, where no error can point at it.
DROPPED_IN_SILENCE: dict[Change, str] = {
    tools.flatten_namespaces: "tools in a namespace, which llama-server and Ollama drop",
    tools.retype_custom_tools: "free-text tools, which llama-server and Ollama drop",
    schemas.spell_out_indirections: "tool schemas with $ref, oneOf or const, which Ollama hides from the model",
}
