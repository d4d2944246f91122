import pytest

from toolmend import jsontext
from toolmend.escapes import may_be_raw_path


@pytest.mark.parametrize("quote", "\"'")
@pytest.mark.parametrize(
    ("body", "value"),
    [
        (r"C:\new\table", "C:\new\table"),
        (r"C:\Users\new\table.txt", r"C:\Users\new\table.txt"),
        (r"c:\temp\users", r"c:\temp\users"),
        (r"C:\Program Files (x86)\new", r"C:\Program Files (x86)\new"),
        (r"C:\\Users\new\Data", r"C:\Users\new\Data"),
        (r"type D:\bin\Data && echo a\nb", "type D:\\bin\\Data && echo a\nb"),
        (r"\d+\.\d+", r"\d+\.\d+"),
        (r"with x as f:\n    find(r/\d+/)\nprint(\u00e9)", "with x as f:\n    find(r/\\d+/)\nprint(é)"),
        (r"src\lib\new.ts", None),
        (r"dir C:\Program Files\new", None),
        (r"\bword\s", None),
    ],
)
def test_json_and_python_strings_follow_one_policy(quote, body, value):
    def read():
        return jsontext.loads_mended(jsontext.mend_escapes(f"[{quote}{body}{quote}]"))

    if value is None:
        with pytest.raises(ValueError, match="two ways"):
            read()
    else:
        assert read() == [value]


def test_a_path_waits_until_it_is_known_to_be_escaped():
    assert all(map(may_be_raw_path, ["", "C", "C:", "C:\\", "C:\\n", "C:\\new"]))
    assert not any(map(may_be_raw_path, ["C:\\\\", "C:/", "Co", "#"]))
