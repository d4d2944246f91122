import pytest

from toolmend.context import RequestContext, Tool
from toolmend.nearmiss import resolve_name

NAMES = ["Bash", "todowrite", "read_file", "readFile", "mcp__Notes__list_pages", "developer__shell"]
TOOLS = [*map(Tool, NAMES), Tool("search", namespace="mcp__docs")]
CONTEXT = RequestContext(TOOLS, aliases={"docs_search_1a2b": TOOLS[-1]})


@pytest.mark.parametrize(
    ("said", "meant", "rule"),
    [
        ("readFile", "readFile", "None"),
        ("docs_search_1a2b", "search", "tool-restored"),
        ("mcp__docs__search", "search", "name-mangled"),
        ("functions.Bash:3", "Bash", "name-mangled"),
        ("BashBash", "Bash", "name-mangled"),
        ("Bash<|channel|>commentary", "Bash", "name-mangled"),
        ("<tool_call>Bash\n</tool_call>", "Bash", "name-mangled"),
        ("<function=Bash>", "Bash", "name-mangled"),
        ("bash", "Bash", "name-near-miss"),
        ("functions.bash", "Bash", "name-near-miss"),
        ("mcp_bash", "Bash", "name-near-miss"),
        ("Todo-Write", "todowrite", "name-near-miss"),
        ("notes:list_pages", "mcp__Notes__list_pages", "name-near-miss"),
        ("mcp_notes_listPages", "mcp__Notes__list_pages", "name-near-miss"),
        ("list_pages", "mcp__Notes__list_pages", "name-near-miss"),
        ("shell", "developer__shell", "name-near-miss"),
        ("docs.Search", "search", "name-near-miss"),
    ],
)
def test_one_reading(said, meant, rule):
    match = resolve_name(said, CONTEXT)
    assert (match.tool.name, str(match.rule)) == (meant, rule)
    assert match.detail == ("" if said == meant else f"`{said}` became `{meant}`.")


@pytest.mark.parametrize(
    "said",
    ["", "_", "ReadFile", "RemoteBash", "mcp__remote__bash", "mcp__Other__list_pages", "pages", "Bas", "Bash<a>ls</a>"],
)
def test_anything_else_is_left_to_the_client(said):
    assert resolve_name(said, CONTEXT) is None


def test_a_namespace_must_agree():
    assert resolve_name("search", CONTEXT, "mcp__docs").rule is None
    assert resolve_name("Search", CONTEXT, "docs").tool.name == "search"
    assert resolve_name("Bash", CONTEXT, "remote") is None
