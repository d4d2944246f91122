"""Refusals of a tool's schema."""

from functools import partial

from ....rules import Rule
from ..fix import Fix
from ..fixes import schemas
from .words import FORBIDDEN, MISSING, SCHEMA, either, near

_AT_THE_TOP = r"top.level|at the root|root (?:schema|type|must)"
_UNTYPED = either(
    r"type is not defined|must have a .?type|\btype\W{1,4}(?:is )?(?:missing|required)|missing .?type|schema type",
    r"could not understand the instance",
)
_NAMES_NOTHING = r"invalid arguments passed to the model"
_AN_ARRAY = r"(?:be an|be a|type) .?(?:array|list)"

_fix = partial(Fix, Rule.SCHEMA_REFUSED)

FIXES = (
    _fix(
        schemas.replace_non_schemas,
        r"unrecognized schema|unmarshal (?:bool|string)|must be an object|boolean schema",
        clue=SCHEMA,
    ),
    _fix(schemas.respell_required, near(r"\brequired\b", either("unmarshal", _AN_ARRAY), 120), clue=SCHEMA),
    _fix(schemas.inline_references, r"\$ref|\$defs|resolv\w+ ref|recursi", is_safe=True),
    _fix(
        schemas.make_roots_objects,
        either(
            near(_AT_THE_TOP, either(SCHEMA, "oneof|anyof|allof"), 120),
            near(SCHEMA, r"type\W{1,4}object|(?:be|expected) (?:an? |of type )?\W?object"),
            r"union.discriminator|(?:parameters|input.schema)\W{1,4}(?:type\b|field required)|missing field .param",
        ),
        clue=SCHEMA,
    ),
    _fix(
        schemas.remove_keywords,
        either(FORBIDDEN, r"invalid (?:schema )?keyword|not a valid format|not a .?regex"),
        clue=SCHEMA,
        unless=either(_AT_THE_TOP, _UNTYPED, "for response_format"),
        subjects=schemas.named_keywords,
    ),
    _fix(schemas.spell_out_indirections, clue=SCHEMA, is_safe=True),
    _fix(
        schemas.remove_grammar_constraints,
        r"(?:parse|parsing|compile|invalid) grammar|pattern must|repetitions",
        clue=r"grammar|regex|schema conversion",
        is_safe=True,  # Newer llama-servers only log the failure, and go on with no grammar.
    ),
    _fix(schemas.remove_odd_enums, near(r"\benum\b", r"type_string|only.{0,20}string|be empty")),
    _fix(schemas.remove_enums_with_slashes, _NAMES_NOTHING, clue=r"\benum\b"),
    _fix(schemas.respell_tuples, near(r"\bitems\b", r"must be an object|not repeating|not of type"), clue=SCHEMA),
    _fix(schemas.infer_types, _UNTYPED),
    _fix(
        schemas.split_type_lists,
        either(r"not repeating|cannot start list|unhashable type", near(r"\btype\b", r"be a (?:single )?string", 30)),
        clue=SCHEMA,
    ),
    _fix(schemas.push_types_down, r"defined in anyof|parent schema"),
    _fix(schemas.add_items, near(r"\bitems\b", MISSING, 30), clue=SCHEMA),
    _fix(
        schemas.add_properties, r"missing.{0,12}properties|\bproperties\W{1,4}(?:is )?(?:missing|(?:field )?required)"
    ),
    _fix(schemas.remove_empty_objects, near("properties", r"non.?empty|not be empty", 30)),
    _fix(
        schemas.prune_required,
        near("required", r"not defined|undefined|not (?:found )?in properties|not exist|unspecified", 80),
        clue=SCHEMA,
    ),
    _fix(schemas.add_required, near(r"\brequired\b", _AN_ARRAY, 30), unless="every key"),
    _fix(schemas.remove_all_constraints, clue=either(r"schema|function.?declarations|keyword\b", _NAMES_NOTHING)),
)
