import ast
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import toolmend

PACKAGE = Path(toolmend.__file__).parent
TOP_DOWN = [
    "cli",
    "proxy",
    "samples",
    "report",
    "exchange",
    "normalizer",
    "client_body",
    "pipeline",
    "fastpath",
    "protocols",
    "core",
    "markup",
    "wire",
]


def layer(module):
    name = module.removeprefix("toolmend.").split(".")[0]
    return TOP_DOWN.index(name) if name in TOP_DOWN else len(TOP_DOWN)


def imports():
    for file in PACKAGE.rglob("*.py"):
        *package, name = file.relative_to(PACKAGE.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(package))
                yield from ((".".join([*package, name]), f"{base}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((".".join([*package, name]), alias.name) for alias in node.names)


def test_imports_point_down():
    inside = [(module, used) for module, used in imports() if used.startswith("toolmend.")]
    assert len(inside) > 100
    assert [pair for pair in inside if layer(pair[1]) < layer(pair[0]) and pair[0] != "toolmend.__init__"] == []


def test_only_the_proxy_layer_imports_mitmproxy():
    assert {module.split(".")[1] for module, used in imports() if used.startswith("mitmproxy")} == {"proxy"}


def test_only_the_pipeline_knows_of_the_fast_path():
    users = {module.split(".")[1] for module, used in imports() if used.startswith("toolmend.fastpath")}
    assert users == {"fastpath", "pipeline"}


def test_no_two_classes_have_one_name():
    trees = (ast.parse(file.read_text(encoding="utf-8")) for file in PACKAGE.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_codec_imports_another():
    codecs = tuple(f"toolmend.protocols.{name}." for name in ("chat", "messages", "responses", "ollama"))
    crossing = [pair for pair in imports() if all(name.startswith(codecs) for name in pair)]
    assert crossing and all(module.split(".")[2] == used.split(".")[2] for module, used in crossing)
