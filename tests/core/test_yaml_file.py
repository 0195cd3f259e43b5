import pytest

from beltguard.core.errors import DataError
from beltguard.core.yaml_file import parse_yaml

UNFOLDING = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (UNFOLDING, "limit"),
        ("[" * 5000, "limit"),
        ("a: &a [*a]", "limit"),
        ("seed: 1\ndata: {seed: 1}\nseed: 2", "row 3: the key 'seed' is given twice"),
        ("data:\n\tpath: x", "row 2.*Indent with spaces"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
    ],
    ids=range(6),
)
def test_bad_yaml_names_its_cause(text, cause):
    with pytest.raises(DataError, match=cause):
        parse_yaml(text, "config")


def test_aliases_work_and_names_can_stay_text():
    assert parse_yaml("a: &x [1, 1]\nb: *x", "config") == {"a": [1, 1], "b": [1, 1]}
    assert parse_yaml("[000123, 0B10, 12:30, no, 3_1, 0, 1.5, true]", "config") == [
        *("000123", "0B10", "12:30", "no", "3_1"), 0, 1.5, True,
    ]  # fmt: skip
    assert parse_yaml("names: [no, 007]", "data", as_text=True) == {"names": ["no", "007"]}
