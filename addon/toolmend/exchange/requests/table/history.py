"""Refusals of a history for its roles, its calls and results, and their contents."""

from ....rules import Rule
from ..fix import Fix
from ..fixes import contents, pairing, roles
from .words import ILLEGAL_TEXT, ITEM_TYPE, WRONG_VALUE, either, member_of, near

_EMPTY = r"empty|blank|white ?space|too short|at least (?:1|one)|min\w*.length.{0,4}\b1\b|为空"
_NULL = r"\bnull\b|\bnil\b|\bnone(?:type)?\b"
_CONTENT = r"\bcontents?\b|\.output\b"
_ROLE = r"\broles?\b|角色"
_BAD_ROLE = r"(?:unexpected|invalid|unknown|unsupported|incorrect) (?:message )?role"
_ALTERNATE = r"alternat|function call turn comes"

_CALL = r"tool.?(?:call|use)|function.?call"
_RESULT = r"tool.?(?:result|output|response|messages?|role)|function.?(?:response|call.output)|role.{0,3}tool"
_ID = r"(?:call|use).?id|(?:calls|use)[\[\].\d]+id"
_UNPAIRED = either(
    near(_CALL, r"followed by|without|did not have|must have a|not the same number|no (?:matching|corresponding)"),
    near(_RESULT, r"preced|previous|expected|not found|missing|correspond|matching|follow|orphan|equal to"),
    near(_RESULT, "duplicate|multiple"),
    r"no tool (?:output|call|result)|unexpected .?tool.(?:use|call).id|call.?id.{0,60}not (?:found|match)",
    r"role .?tool.? after role|expected last role",
)

FIXES = (
    Fix(
        Rule.PAST_ARGUMENTS_INVALID,
        contents.mend_arguments,
        either(
            near(r"arguments|tool.?use\W{1,3}input", r"json|invalid|parse|object|dict|string|required"),
            # What JSON parsers and templates say, with no word of where they were.
            r"looks like object|line \d+,? column \d+|end of json|pairs from a mapping|has no attribute .?items",
        ),
        clue=r"argument|json|expecting|unterminated",
    ),
    Fix(
        Rule.PAST_TURN_EMPTY,
        contents.remove_empty,
        either(
            near(r"content|text|message|result|output", _EMPTY),
            near(_CONTENT, _NULL, 40),
            r"either.{0,4}content|content.{0,4}or.{0,4}tool.calls|must have a text|expected last role",
        ),
        clue=either(_CONTENT, ITEM_TYPE, "end of json"),
    ),
    Fix(
        Rule.SYSTEM_MISPLACED,
        roles.place_system_first,
        either(
            near(r"\bsystem\b", r"beginning|first|at the start|only (?:one|a single)|multiple|more than one|top.level"),
            rf"role\W{{1,3}}system\W{{1,3}}after|{_BAD_ROLE}\W{{1,4}}system|input should be .user. or",
            _ALTERNATE,
        ),
        clue=either(near(r"\bsystem\b", "message|prompt|instruction", 24), _ROLE),
    ),
    Fix(
        Rule.DEVELOPER_ROLE,
        roles.developer_to_system,
        either(near(r"\bdeveloper\b", WRONG_VALUE), _BAD_ROLE + r"(?!.{0,16}after)"),
        clue=either("developer", _ROLE),
        is_safe=True,
    ),
    Fix(Rule.DEVELOPER_ROLE, roles.system_to_developer, r"system messages? (?:is|are) not allowed|use\W{1,3}developer"),
    Fix(
        Rule.SYSTEM_MISPLACED,
        roles.system_to_user,
        r"system\W{1,2}(?:\w+ )?(?:is |are )?not (?:supported|allowed|enabled)|not support\W{1,3}(?:the )?system",
        is_last_resort=True,
    ),
    Fix(
        Rule.PAST_RESULT_ORPHANED,
        pairing.adopt_results,
        _UNPAIRED,
        clue=either(_CALL, _RESULT),
        implies=pairing.answer_calls,
    ),
    Fix(Rule.PAST_CALL_UNANSWERED, pairing.answer_calls, _UNPAIRED, clue=either(_CALL, _RESULT)),
    Fix(
        Rule.PAST_ID_REFUSED,
        pairing.replace_illegal_ids,
        near(_ID, either(ILLEGAL_TEXT, "field required"), 120),
        clue=_ID,
        subjects=pairing.id_limit,
    ),
    Fix(Rule.PAST_ID_REFUSED, pairing.replace_repeated_ids, near(r"\bids?\b|_id", "unique|duplicate")),
    Fix(
        Rule.PAST_ID_REFUSED,
        pairing.remove_item_ids,
        either(member_of("input") + r"id\b", "not persisted|without its required"),
        is_last_resort=True,
    ),
    Fix(
        Rule.ROLE_ORDER,
        roles.fill_missing_turns,
        either(_ALTERNATE, r"role .?user.? after role .?tool|(?:first message|start with an?) .{0,24}user"),
        clue=_ROLE,
    ),
    Fix(
        Rule.ROLE_ORDER,
        roles.merge_neighbours,
        either(_ALTERNATE, r"consecutive|successive|or more assistant|in a row|role .?assistant.? after role .?assis"),
        clue=_ROLE,
    ),
    Fix(Rule.PAST_TYPE_MISSING, contents.type_messages, ITEM_TYPE),
    Fix(
        Rule.CONTENT_LIST,
        contents.join_parts,
        either(
            near(_CONTENT, r"(?:must be|should be|expected) (?:an? )?(?:valid )?str|unmarshal (?:array|object)"),
            r"(?:sequence|map), expected a string|text.? is not set|concatenate str|.list. object has no attribute",
        ),
        clue=either(r"[.'\"`]content\b", near(_CONTENT, "type|list|array|string|format", 30)),
        unless=r"(?:got|type:) null|empty|too long",
    ),
    Fix(
        Rule.PAST_TURN_EMPTY,
        contents.give_calls_text,
        near(_CONTENT, either(_NULL, r"required|missing|be (?:a )?(?:valid )?string"), 40),
        clue=member_of("messages") + "content",
        unless="reasoning|thinking|but not none",
        is_last_resort=True,
    ),
    Fix(
        Rule.PAST_TURN_EMPTY,
        contents.avoid_blank_text,
        near(either(_CONTENT, r"\btext|result"), _EMPTY),
        is_last_resort=True,
    ),
)
