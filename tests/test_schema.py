import pytest

from toolmend import jsontext
from toolmend.schema import Schema

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DEFS = {"n": INTEGER, "a/b": {"type": "boolean"}, "loop": {"$ref": "#/$defs/loop"}}


def schema_of(node):
    return Schema.of({"type": "object", "properties": {"x": node}, "$defs": DEFS}).member("x")


@pytest.mark.parametrize(
    ("node", "raw", "value"),
    [
        (STRING, "007", "007"),
        (STRING, "null", "null"),
        (INTEGER, " 9007199254740993\n", 9007199254740993),
        (INTEGER, "many", "many"),
        ({"type": "number"}, "1e999", "1e999"),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "array"}, "['a', True, None]", ["a", True, None]),
        ({"type": ["string", "null"]}, "null", None),
        ({"type": "string", "nullable": True}, "3", "3"),
        ({"anyOf": [STRING, INTEGER]}, "3", 3),
        ({"anyOf": [STRING, INTEGER]}, '"3"', '"3"'),
        ({"allOf": [{"type": ["string", "integer"]}, STRING]}, "3", "3"),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"const": 1}, "1", 1),
        ({"$ref": "#/$defs/a~1b"}, "False", False),
        ({"$ref": "#/$defs/loop"}, "[1]", [1]),
        ({"$ref": "https://example.com/string.json"}, "3", 3),
        ({}, "True", "True"),
    ],
)
def test_raw_text_is_read_by_its_schema(node, raw, value):
    assert jsontext.same(schema_of(node).read(raw), value)


@pytest.mark.parametrize(
    ("node", "sent", "typed"),
    [
        ({"type": "boolean"}, "false", False),
        ({"type": "boolean"}, "1", "1"),
        (INTEGER, "2.5", "2.5"),
        (INTEGER, "007", "007"),
        (INTEGER, 2.0, 2),
        ({"type": "number"}, 2.0, 2.0),
        (STRING, 7, 7),
        ({"anyOf": [STRING, INTEGER]}, "15", "15"),
        ({"type": "array", "items": {"$ref": "#/$defs/n"}}, '["1", 2]', [1, 2]),
        ({"type": "array", "items": INTEGER}, '["a"]', '["a"]'),
        ({"type": "array", "prefixItems": [STRING], "items": INTEGER}, ["1", "2"], ["1", 2]),
        ({"type": "object", "additionalProperties": INTEGER}, {"k": "1"}, {"k": 1}),
        ({"type": "object", "required": ["k"]}, "{}", "{}"),
        ({"type": "no such type"}, "1", "1"),
        ("not a schema", "1", "1"),
    ],
)
def test_json_values_change_only_when_the_schema_forbids_them_and_the_result_fits(node, sent, typed):
    assert repr(schema_of(node).retype(sent)) == repr(typed)


def test_a_key_that_one_alternative_leaves_open_gets_no_typing():
    either = {"anyOf": [{"type": "object", "properties": {"k": INTEGER}}, {"type": "object"}]}
    assert schema_of(either).retype({"k": "1"}) == {"k": "1"}
