import pytest

from orchestrator.infra.yaml_files import MAX_BYTES, YamlError, load

TEXT = "agents:\n  - name: café\n    note: |\n      one\n      two\n"


@pytest.mark.parametrize(
    "content",
    [TEXT.encode("utf-8-sig"), TEXT.replace("\n", "\r\n").encode(), TEXT.encode("utf-16"), TEXT],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    document = load(content, "f")
    assert document.value == {"agents": [{"name": "café", "note": "one\ntwo\n"}]}
    assert document.line_of(["agents", 0, "note"]) == 3


def test_words_dates_and_keys_stay_text():
    value = load(
        "on: [no, Off, 2026-01-31, 12:30, =, !!str 1]\n404: [true, ~, 010, 1e3]", "f"
    ).value
    assert value == {
        "on": ["no", "Off", "2026-01-31", "12:30", "=", "1"],
        "404": [True, None, 10, 1000.0],
    }


def test_own_keys_win_over_merged_ones():
    document = load("a: &a {x: 1, y: 1}\nb:\n  y: 2\n  <<: *a\n", "f")
    assert document.value["b"] == {"x": 1, "y": 2}
    assert [document.line_of(["b", key]) for key in ("x", "y", "absent")] == [1, 3, 2]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))
REFUSED = {
    "duplicate": ("a: 1\nb: 2\na: 3", r"f:3: `a` is also set on line 1"),
    "tab": ("a:\n\t- 1", r"f:2: .*indent with spaces"),
    "code fence": ("```yaml\na: 1\n```", r"f:1: .*Markdown code fence"),
    "pasted": ("a:\xa01\nb: 2".encode(), r"f:2: .*no-break space"),
    "unclosed": ("a: [1\nb: 2", r"f:2: .*from line 1"),
    "documents": ("a: 1\n---\nb: 2", r"f:2: .*single document"),
    "tag": ("a: !!python/object/apply:len [[]]", r"f:1: Tags are not read"),
    "infinite": ("a: .inf", r"f:1: JSON cannot hold"),
    "digits": ("a: " + "9" * 5000, r"f:1: JSON cannot hold"),
    "old": ("%YAML 1.1\n---\na: no", r"Only YAML 1.2"),
    "future": ("%YAML 1.9\n---\na: no", r"directives"),
    "latin-1": ("a: café".encode("latin-1") + b"\n", r"Save it as UTF-8"),
    "bomb": (BOMB, r"aliases written out"),
    "long bomb": (f"a: &a {'x' * 10_000}\nb: [{'*a,' * 2000}]", r"aliases written out"),
    "cycle": ("a: &a [*a]", r"refers to itself"),
    "merged cycle": ("a: &a {<<: *a}", r"refers to itself"),
    "deep": ("[" * 100_000, r"f:1: It nests deeper"),
    "large": (b"#" * (MAX_BYTES + 1), r"larger than 2 MiB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(name):
    content, message = REFUSED[name]
    with pytest.raises(YamlError, match=message):
        load(content, "f")
