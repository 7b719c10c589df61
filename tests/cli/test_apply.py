import pytest

from tests.cli.shell import Shell
from tests.test_docs import examples

TWO_AGENTS = "agents:\n  - name: one\n  - name: two\n"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.yaml"


def names(admin):
    return [agent["name"] for agent in admin.items("/api/agents")]


def test_apply_creates_once_and_deletes_only_with_prune(shell, admin, file):
    file.write_text(TWO_AGENTS)
    assert "dry run" in shell("apply", file, "--dry-run")
    assert names(admin) == []
    assert "2 created." in shell("apply", file)

    file.write_text("agents:\n  - name: one\n")
    assert [change["action"] for change in shell.json("apply", file)["changes"]] == ["unchanged"]
    assert names(admin) == ["one", "two"]
    assert "deleted   agents/two" in shell("apply", file, "--prune")
    assert names(admin) == ["one"]


def test_a_dry_run_names_only_what_would_change(shell, file):
    file.write_text(TWO_AGENTS)
    shell("apply", file)
    file.write_text(TWO_AGENTS + "    description: New\n")

    shown = shell("apply", file, "--dry-run")

    assert "updated   agents/two" in shown
    assert "agents/one" not in shown
    assert "1 unchanged, 1 updated." in shown


def test_a_key_left_empty_prunes_nothing(shell, admin, file):
    file.write_text(TWO_AGENTS)
    shell("apply", file)
    file.write_text("agents:\n#  - name: one\n")
    assert "`agents: []`" in shell("apply", file, "--prune", expect=1)
    assert names(admin) == ["one", "two"]


def test_a_new_users_token_is_shown(shell, admin, file):
    file.write_text("users: [{id: approver, roles: [user]}]")
    token = shell("apply", file).partition("only now: ")[2].split()[0]
    assert admin.get("/api/me", headers={"Authorization": f"Bearer {token}"})["id"] == "approver"


def test_the_manuals_users_for_ci_get_their_tokens(shell, admin, file):
    file.write_text(examples("docs/how-to/rollout.md", "yaml")[0])

    tokens = [change["token"] for change in shell.json("apply", file)["changes"]]

    users = [admin.get("/api/me", headers={"Authorization": f"Bearer {each}"}) for each in tokens]
    assert [user["roles"] for user in users] == [["auditor"], ["admin"]]


def test_a_variable_stays_inside_its_value(admin, file):
    file.write_text("agents:\n  - name: one\n    description: ${WORDS} $${KEPT} $5\n")
    Shell.of(admin, WORDS="a\n  - name: ${two}")("apply", file)
    (agent,) = admin.items("/api/agents")
    assert agent["description"] == "a\n  - name: ${two} ${KEPT} $5"


@pytest.mark.parametrize(
    ("rest", "line", "cause"),
    [
        ("    description: ${NOT_SET_ANYWHERE}", 4, "NOT_SET_ANYWHERE is not set"),
        ("    description: ${PORT:-80}", 4, "${NAME}"),
        ("    agUiURL: http://localhost", 4, "`agUiURL` is not a known field"),
        ("  - name: one", 4, "listed twice"),
        ("  - three", 4, "dictionary"),
        ("agent: []", 4, "There is no resource 'agent'"),
        ("tools:\n  name: pay", 4, "must be a list"),
        ("grants:\n  - {agentId: one, toolId: pay, permissions: [read]}", 5, "no tool 'pay'"),
    ],
)
def test_a_mistake_is_shown_with_its_line_and_saves_nothing(shell, admin, file, rest, line, cause):
    file.write_text(TWO_AGENTS + rest)
    complaint = shell("apply", file, expect=1)
    assert f"{file}:{line}: " in complaint
    assert cause in complaint
    assert names(admin) == []


def test_files_and_folders_are_applied_as_one_without_their_tests(shell, admin, file, tmp_path):
    (folder := tmp_path / "team" / "deep").mkdir(parents=True)
    file.write_text("delegates: [{callerId: one, agentId: two}]\ntests: [{name: '${UNSET}'}]")
    (folder / "a.YML").write_bytes(b"\xef\xbb\xbfagents:\r\n  - name: one\r\n")
    (folder.parent / "b.yaml").write_text("agents: [{name: two}]")
    for ignored in (".hidden.yaml", "README.md"):
        (folder / ignored).write_text("not: [read")

    assert "3 created." in shell("apply", file, folder.parent, folder / "a.YML", "--prune")

    (empty := tmp_path / "empty").mkdir()
    assert "no .yaml" in shell("apply", file, empty, "--prune", expect=1)


@pytest.mark.parametrize("twin", ["agents:\n  - name: two", "prices:\n  - {model: m, %s}"])
def test_what_two_files_define_is_refused_with_both_places(shell, file, twin):
    price = "inputUsd: 1, outputUsd: 1"
    file.write_text(f"prices: [{{model: m, {price}}}]\n{TWO_AGENTS}")
    (other := file.with_name("other.yaml")).write_text(twin.replace("%s", price))

    complaint = shell("apply", file, other, expect=1)

    assert f"{other}:2: " in complaint
    assert f"{file}:{4 if 'agents' in twin else 1}." in complaint
