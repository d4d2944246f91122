import json
import random

import pytest

from toolmend.nearmiss import ValueMender, describe_misfit, is_settled
from toolmend.schema import Schema

TEXT = {"type": "string"}
EDIT = {"type": "object", "properties": {"oldText": TEXT, "count": {"type": "integer"}}, "required": ["oldText"]}
PROPERTIES = {
    "filePath": TEXT,
    "limit": {"type": "integer"},
    "due": {"type": ["string", "null"]},
    "globs": {"type": "array", "items": TEXT},
    "edits": {"type": "array", "items": {"$ref": "#/$defs/edit"}},
    "env": {"type": "object", "properties": {"path": TEXT}, "additionalProperties": TEXT},
    "mode": {"enum": ["r", "w"]},
}
SCHEMA = Schema.of({"type": "object", "properties": PROPERTIES, "required": ["filePath"], "$defs": {"edit": EDIT}})


def mend(text, allows=lambda rule: True):
    mender = ValueMender(allows)
    return mender.mend(text, json.loads(text), SCHEMA), [str(repair.rule) for repair in mender.repairs]


@pytest.mark.parametrize(
    ("text", "repaired", "rules"),
    [
        ('{ "file_path" : "\\u00e9", "x": 1.10 }', '{ "filePath" : "\\u00e9", "x": 1.10 }', ["key-near-miss"]),
        ('{"read\\n<arg_key>filePath":"a"}', '{"filePath":"a"}', ["key-near-miss"]),
        ('{"<parameter=limit":"5"}', '{"limit":5}', ["key-near-miss", "arguments-schema-type"]),
        ('{"limit":4.0}', '{"limit":4}', ["integer-as-float"]),
        ('{"limit": null, "filePath": "a"}', '{"filePath": "a"}', ["null-for-optional"]),
        ('{"filePath": "a", "limit": null}', '{"filePath": "a"}', ["null-for-optional"]),
        ('{"limit": null}', "{}", ["null-for-optional"]),
        ('{"globs": "*.py"}', '{"globs": ["*.py"]}', ["item-for-list"]),
        ('{"globs": "[\\"a\\"]"}', '{"globs": ["a"]}', ["arguments-schema-type"]),
        ('{"edits": {"old_text": "a"}}', '{"edits": [{"oldText": "a"}]}', ["item-for-list", "key-near-miss"]),
        (
            '{"edits": [{"oldText": "a", "x": 1.10, "count": null}, {"OldText": "b"}]}',
            '{"edits": [{"oldText": "a", "x": 1.10}, {"oldText": "b"}]}',
            ["null-for-optional", "key-near-miss"],
        ),
    ],
)
def test_only_what_changes_is_respelt(text, repaired, rules):
    assert mend(text) == (repaired, rules)
    assert mend(repaired) == (repaired, [])
    assert mend(text, lambda rule: False) == (text, [])


@pytest.mark.parametrize(
    "text",
    [
        " { } ",
        '{"path": "a"}',
        '{"filePath": "a", "file_path": "b"}',
        '{"file-path": "a", "file_path": "b"}',
        '{"limit</arg_key><arg_value>5</arg_value><arg_key>filePath": "a"}',
        '{"filePath": null, "due": null, "other": null}',
        '{"env": {"PATH": "/bin"}}',
        '{"globs": "*.c,*.h"}',
        '{"globs": "ls -l"}',
        '{"globs": "[a]"}',
        '{"globs": [], "edits": {"count": null}}',
        '{"filePath": {"a": 1}}',
    ],
)
def test_what_is_valid_or_has_two_readings_stays(text):
    assert mend(text) == (text, [])


def test_a_rename_says_both_names():
    mender = ValueMender()
    mender.mend('{"file_path":"a"}', {"file_path": "a"}, SCHEMA)
    assert mender.repairs[0].detail == "`file_path` became `filePath`."


def test_what_is_settled_stays_a_prefix_whatever_follows():
    rng, settled = random.Random(0), 0
    keys = [*PROPERTIES, "file_path", "Limit", "other"]
    values = ["a", "5", 5, None, ["a"], {"old_text": "a"}, [{"oldText": "a"}]]
    for _ in range(2000):
        members = [(key, rng.choice(values)) for key in rng.sample(keys, 4)]
        count = rng.randint(0, 2)
        key, value = members[count]
        if isinstance(value, str) and is_settled(dict(members[:count]), key, SCHEMA):
            settled += 1
            assert mend(json.dumps(dict(members)))[0].startswith(json.dumps(dict(members[: count + 1]))[:-1])
    assert settled > 30


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ({"filePath": "a", "other": 1}, None),
        ({"path": "a"}, "The call lacks `filePath` and has `path`, which the schema does not declare."),
        ({"filePath": 1}, "`filePath` is of type integer, where the schema wants string."),
        ({"filePath": "a", "mode": "x"}, "`mode` is none of the values that the schema allows."),
        ({"filePath": "a", "edits": [{"oldText": "a"}, {}]}, "`edits[1]` lacks `oldText`."),
    ],
)
def test_misfits(arguments, sentence):
    assert describe_misfit(arguments, SCHEMA) == sentence
