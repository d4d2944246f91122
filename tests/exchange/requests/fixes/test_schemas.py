import pytest

from testkit.conversations import ALL, fixed, request, rules_of, tool

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
MOONSHOT = (
    "tools.function.parameters is not a valid moonshot flavored json schema, details: <At path 'properties.x': {}>"
)
CONVERSION = "Automatic parser generation failed: JSON schema conversion failed:\n"
UNMARSHAL = "json: cannot unmarshal {} into Go struct field ToolFunctionParameters.tools.function.parameters.{}"


def unknown(*keywords):
    line = "Invalid JSON payload received. Unknown name \"{}\" at 'tools[0].function_declarations[0].parameters': "
    return [{"error": {"message": "\n".join(line.format(each) + "Cannot find field." for each in keywords)}}]


def an_object(**properties):
    return {"type": "object", "properties": properties}


def loosened(schema, error, protocol="chat"):
    sent = fixed(protocol, request(protocol, tools=[tool(protocol, schema=schema)]), error)
    assert rules_of(sent) == ["schema-refused"] and sent.request.context.tools[0].parameters == schema
    (offered,) = sent.body["tools"]
    return offered.get("input_schema") or offered.get("function", offered).get("parameters")


@pytest.mark.parametrize(
    ("error", "before", "after"),
    [
        (unknown("const"), {"const": "a"}, TEXT | {"enum": ["a"]}),
        (
            unknown("exclusiveMinimum"),
            NUMBER | {"exclusiveMinimum": 0},
            NUMBER | {"description": "(exclusive minimum: 0)"},
        ),
        (unknown("multipleOf"), {"multipleOf": 2, "description": "Even."}, {"description": "Even. (multiple of: 2)"}),
        (unknown("additionalProperties", "$schema"), {"$schema": "s", "additionalProperties": False}, {}),
        (unknown("propertyNames"), {"propertyNames": {}}, {"description": "(property names: {})"}),
        (unknown("const"), {"not": {"const": 1}}, {}),
        (unknown("maximum"), {"oneOf": [{"maximum": 1}, TEXT]}, {"anyOf": [{"description": "(maximum: 1)"}, TEXT]}),
        ("In context=('properties', 'x'), 'oneOf' is not permitted.", {"oneOf": [TEXT]}, {"anyOf": [TEXT]}),
        ("properties.x.anyOf.0: 'const' is not supported", {"anyOf": [{"const": 1}]}, {"anyOf": [{"enum": [1]}]}),
        (
            "Proto field is not repeating, cannot start list.",
            {"type": ["array", "null"], "items": TEXT},
            {"anyOf": [{"type": "array", "items": TEXT}, {"type": "null"}]},
        ),
        ("parameters.properties[x].items: missing field.", {"type": "array"}, {"type": "array", "items": {}}),
        (
            "In context=('properties', 'x'), array schema missing items.",
            {"type": "array"},
            {"type": "array", "items": {}},
        ),
        ("Invalid schema for function 'bash': object schema missing properties.", {"type": "object"}, an_object()),
        ("parameters.required[0]: property is not defined", an_object() | {"required": ["a"]}, an_object()),
        ("properties: should be non-empty for OBJECT type", an_object(), {"description": '(type: "object")'}),
        (
            "Invalid value at 'properties[0].value.enum[0]' (TYPE_STRING), 1",
            {"enum": [1]},
            {"description": "(enum: [1])"},
        ),
        (
            MOONSHOT.format("when using anyOf, type should be defined in anyOf items instead of the parent schema"),
            TEXT | {"anyOf": [{"format": "uri"}]},
            {"anyOf": [TEXT | {"format": "uri"}]},
        ),
        (MOONSHOT.format("type is not defined"), {"enum": ["a"]}, TEXT | {"enum": ["a"]}),
        (MOONSHOT.format("items must be an object"), {"items": [TEXT]}, {"prefixItems": [TEXT], "items": {}}),
        (
            CONVERSION + "Pattern must start with '^' and end with '$'",
            {"pattern": "a"},
            {"description": '(pattern: "a")'},
        ),
        (CONVERSION + "Unrecognized schema: true", True, {}),
        (CONVERSION + 'Unrecognized schema: "string"', "string", {}),
        (CONVERSION + "Error resolving ref #/$defs/gone", {"$ref": "#/$defs/gone"}, {}),
        (
            "Failed to initialize samplers: failed to parse grammar",
            {"minLength": 1, "maxLength": 2000},
            {"minLength": 1, "description": "(max length: 2000)"},
        ),
        (UNMARSHAL.format("bool", "properties of type api.ToolProperty"), True, {}),
        ("Invalid arguments passed to the model.", {"enum": ["a/b"]}, {"description": '(enum: ["a/b"])'}),
        ("Invalid arguments passed to the model.", {"minItems": 1}, {"description": "(min items: 1)"}),
        ("Bad tool schema (unsupported_keyword)", {"minimum": 1}, {"description": "(minimum: 1)"}),
        ("Unsupported JSON schema fields: {'minItems', 'items'}", {"minItems": 1}, {"description": "(min items: 1)"}),
        (
            "JSON Schema not supported: could not understand the instance `{'title': 'Size'}`.",
            {"title": "Size"},
            {"title": "Size", "type": ["string", "number", "boolean", "object", "array", "null"]},
        ),
        ("The json schema definition is invalid: $.properties: null found", {"properties": None}, {"properties": {}}),
        ("tools[0].function.parameters: 格式错误", {"type": "array"}, {"type": "array", "items": {}}),
    ],
)
def test_a_refused_part_is_loosened(error, before, after):
    keywords = dict.fromkeys(("pattern", "const", "type", "required", "items", "$ref"), TEXT)
    assert loosened(an_object(x=before, **keywords), error) == an_object(x=after, **keywords)


@pytest.mark.parametrize(
    ("error", "before", "after"),
    [
        ("properties: should be non-empty for OBJECT type", an_object(), None),
        (MOONSHOT.format("required must be an array"), an_object(), an_object() | {"required": []}),
        ('[{"code": "invalid_union_discriminator", "path": [15, "function", "parameters", "type"]}]', {}, an_object()),
        (UNMARSHAL.format("array", "type of type string"), {"type": ["object", "null"]}, an_object()),
        (
            UNMARSHAL.format("bool", "properties.required of type []string"),
            an_object(x=TEXT | {"required": True}) | {"required": True},
            an_object(x=TEXT) | {"required": ["x"]},
        ),
        (
            MOONSHOT.format("conflicting keywords found after $ref expansion"),
            an_object(x={"$ref": "#/$defs/t", "description": "Mine."}) | {"$defs": {"t": TEXT | {"description": "T."}}},
            an_object(x=TEXT | {"description": "Mine."}),
        ),
        (
            unknown("title"),
            an_object(x={"oneOf": [{"$ref": "#/$defs/t"}], "not": TEXT}) | {"$defs": {"t": {"title": "T"}}},
            an_object(x={"anyOf": [{"$ref": "#/$defs/t"}]}) | {"$defs": {"t": {}}},
        ),
        (
            unknown("$ref"),
            an_object(x={"$ref": "#/$defs/t"}) | {"$defs": {"t": an_object(next={"$ref": "#/$defs/t"})}},
            an_object(x=an_object(next={})),
        ),
    ],
)
def test_a_refused_root_is_loosened(error, before, after):
    assert loosened(before, error) == after


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize(
    "error",
    [
        "tools.0.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level",
        "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.",
    ],
)
def test_a_union_at_the_root_keeps_every_parameter(protocol, error):
    nested = {"anyOf": [TEXT, NUMBER]}
    first = an_object(kind={"const": "a"}, a=nested) | {"required": ["kind", "a"], "additionalProperties": False}
    second = an_object(kind={"const": "b"}, b=TEXT) | {"required": ["b", "kind"]}
    schema = {"oneOf": [first, {"$ref": "#/$defs/second"}], "$defs": {"second": second}}
    kinds = {"anyOf": [{"const": "a"}, {"const": "b"}]}
    assert loosened(schema, error, protocol) == an_object(kind=kinds, a=nested, b=TEXT) | {"required": ["kind"]}


def test_a_keyword_is_found_after_hundreds_of_lines_about_another():
    error = unknown(*["$schema"] * 500, "const")
    assert loosened(an_object(x={"const": 1}) | {"$schema": "s"}, error) == an_object(x={"enum": [1]})


def test_inlining_is_bounded():
    levels = {str(n): an_object(**{key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdefgh"}) for n in range(40)}
    schema = an_object(x={"$ref": "#/$defs/0"}) | {"$defs": levels}
    assert len(str(loosened(schema, unknown("$ref")))) < 10 * len(str(schema))
