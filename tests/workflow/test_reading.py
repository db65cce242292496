import pytest

from ambiguity.checks import InputError
from ambiguity.workflow.reading import read_config

DOUBLING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
MERGING = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: " + "[" * 5000 + "]" * 5000, "nested more than 50 deep"),
        (CHAIN, "nested more than 50 deep"),
        (DOUBLING, "aliases make this longer"),
        (MERGING, "aliases make this longer"),
        ("seed: &a [*a]", "within its own anchor"),
        ("#" * 2_000_000, "1,000,000 characters at most"),
        ("seed: 2024-13-01", "month must be"),
    ],
    ids=["deep", "chain", "doubling", "merging", "loop", "long", "no date"],
)
def test_a_config_past_a_limit_is_refused_in_one_line(tmp_path, text, message):
    (tmp_path / "my.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"^my\.yaml.*{message}.*$"):
        read_config(tmp_path / "my.yaml")
