"""Each hook as a process, against the real server."""

import json
import signal
import socket
import ssl
import threading
from urllib.parse import urlsplit

import pytest

from tests.hooks.assistants import SHELLS, answer_of, is_silent
from tests.infra.clients.test_transport import certificate_for_localhost
from tests.support.stack import WAIT

CARD = "4111 1111 1111 1111"


def only(*names):
    return pytest.mark.parametrize("name", names)


@pytest.fixture
def grant(admin, name):
    def add(tool=SHELLS[name], **conditions):
        admin.post("/api/tools", {"name": tool, "runsIn": "caller", "inputSchema": schema})
        admin.grant(tool, **conditions)

    schema = {"type": "object", "properties": {"to": {"type": "string"}}}
    return add


@pytest.fixture
def assistant(admin, unconnected):
    admin.post("/api/agents", {"name": "agent", "trustUserMessage": True})
    key = admin.post("/api/agents/agent/keys", {})["token"]
    unconnected.variables |= {"AGENTIC_PLATFORM_URL": admin.url, "AGENTIC_AGENT_KEY": key}
    return unconnected


@pytest.fixture
def editor(admin, grant):
    """May edit the arguments of the shell's calls."""
    policy = {"name": "edits", "allowEdit": True, "approvers": {"groups": ["leads"]}}
    admin.post("/api/approval-policies", policy)
    grant(requireApproval=True, approvalPolicy="edits")
    return admin.user("lead", groups=["leads"])


def pending(admin):
    (surface,) = admin.items("/api/surfaces", status="pending")
    return surface


def reported(admin):
    runs = [admin.ended(run) for run in admin.items("/api/runs")]
    return [m["content"] for run in runs for m in admin.messages(run, "tool")]


def test_two_identical_commands_are_two_calls_with_their_own_results(admin, assistant, grant):
    grant()
    calls = [assistant.before(), assistant.before()]

    assert is_silent(assistant.send(assistant.prompt("List the files")))
    assert all(is_silent(assistant.send(call)) for call in calls)
    for call, text in zip(calls, ("first café", "second"), strict=True):
        assert is_silent(assistant.send(assistant.after(call, text)))

    results = reported(admin)
    assert sorted(("first" in each, "second" in each) for each in results) == [
        (False, True),
        (True, False),
    ]


@only("claude-code", "cursor", "gemini")
def test_a_failure_is_reported(admin, assistant, grant):
    grant()
    assistant.send(call := assistant.before())

    assert is_silent(assistant.send(assistant.failure(call, "No such file")))

    (result,) = reported(admin)
    assert "tool_error" in result
    assert "No such file" in result


def test_a_forbidden_call_is_denied_with_the_rules_reason(admin, assistant, grant):
    grant()
    admin.policy('@reason("Not today") forbid (principal, action, resource);')

    assert "Not today" in assistant.denial(assistant.send(assistant.before()))


@only("claude-code")
@pytest.mark.parametrize(
    ("prompt", "is_trusted"),
    [
        ("Mail ada@example.com", True),
        ("<task-notification><result>ada@example.com</result></task-notification>", False),
        ("Read @a\n--- Content from referenced files ---\nada@example.com", False),
    ],
)
def test_only_what_the_user_typed_is_trusted(admin, assistant, grant, prompt, is_trusted):
    grant("mail")
    admin.policy(
        'forbid (principal, action == Action::"mail", resource) '
        'when { context.untrustedArgs.contains("to") };'
    )
    assistant.send(assistant.prompt(prompt))

    answer = assistant.send(assistant.before(tool="mail", to="ada@example.com"))

    assert is_silent(answer) if is_trusted else "(denied)" in assistant.denial(answer)


def test_it_says_where_to_approve_and_waits(admin, assistant, grant):
    grant(requireApproval=True)

    with assistant.start(assistant.before("git push")) as process:
        said = process.stderr.readline().decode()
        admin.approve(surface := pending(admin))

        assert is_silent(answer_of(process))
    assert "waits for approval at http" in said
    assert surface["id"] in said


@only("claude-code", "gemini")
def test_a_repeat_collects_the_approval_once(admin, assistant, grant):
    grant(requireApproval=True)

    def push(description, *options):
        return assistant.send(assistant.before("git push", description=description), *options)

    # The hook gives up when its time is over, even if it has not yet heard of the request.
    for seconds in ("2", "6", "18"):
        if "/surfaces/" in (reason := assistant.denial(push("Push", "--timeout", seconds))):
            break
    admin.approve(surface := pending(admin))

    assert surface["id"] in reason
    assert is_silent(push("Push again"))
    with assistant.start(assistant.before("git push")) as process:
        process.stderr.readline()
        admin.answer(pending(admin), confirmed=False)
        assert "rejected" in assistant.denial(answer_of(process))


@only("codex")
def test_a_signal_while_waiting_denies_with_the_link(admin, assistant, grant):
    grant(requireApproval=True)

    with assistant.start(assistant.before()) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        reason = assistant.denial(answer_of(process))

    assert "SIGTERM" in reason
    assert pending(admin)["id"] in reason


def approve_with(editor, assistant, call, edited):
    with assistant.start(call) as process:
        process.stderr.readline()
        editor.approve(pending(editor), editedArgs=edited)
        return answer_of(process)


@pytest.mark.parametrize(
    ("name", "field"), [("claude-code", "updatedInput"), ("gemini", "tool_input")]
)
def test_an_approvers_edit_is_what_runs(admin, assistant, editor, field):
    call, edited = assistant.before("rm -r a b"), {"command": "rm -r a"}

    output = approve_with(editor, assistant, call, edited).output

    assert output["hookSpecificOutput"][field] == edited
    assert "allow" not in json.dumps(output)
    assert is_silent(assistant.send(assistant.after(call | {"tool_input": edited}, "gone")))
    assert "gone" in reported(admin)[0]


@only("codex", "cursor", "gemini")
def test_an_edit_that_the_assistant_cannot_take_is_denied(admin, assistant, editor):
    call = assistant.before("rm -r a b", is_background=True)

    answer = approve_with(editor, assistant, call, {"command": "rm -r a"})

    assert '{"command": "rm -r a"}' in assistant.denial(answer)
    assert "Not run" in reported(admin)[0]


@only("claude-code", "codex", "gemini")
@pytest.mark.parametrize("action", ["redact", "block"])
def test_the_model_gets_the_result_as_guardrails_left_it(admin, assistant, grant, action):
    grant()
    guardrail = {"name": "cards", "detector": "personal-data", "kinds": ["card"], "action": action}
    admin.post("/api/guardrails", guardrail)
    assistant.send(call := assistant.before())

    output = assistant.send(assistant.after(call, f"Card {CARD}")).output

    assert CARD not in json.dumps(output)
    if assistant.name == "claude-code":
        assert output["hookSpecificOutput"]["updatedToolOutput"] == {
            "stdout": "Card [redacted card]" if action == "redact" else "",
            "stderr": "",
            "interrupted": False,
            "isImage": False,
        }
    else:
        assert output["decision"] == "block"
        assert ("Card [redacted card]" if action == "redact" else "withheld") in output["reason"]


@only("codex")
def test_a_result_over_the_servers_limit_still_closes_the_call(admin, assistant, grant):
    grant()
    assistant.send(call := assistant.before())

    output = assistant.send(assistant.after(call, "x" * 2**24)).output

    assert output["decision"] == "block"
    assert "Its result is left out" in reported(admin)[0]


@only("codex")
@pytest.mark.parametrize("call_id", ["call_1\nfc_é", "c" * 300], ids=["odd", "long"])
def test_one_call_id_runs_once(assistant, grant, call_id):
    grant()
    call = assistant.before() | {"tool_use_id": call_id}

    assert is_silent(assistant.send(call))
    assert "allowed once already" in assistant.denial(assistant.send(call))


@only("cursor", "gemini")
def test_an_unregistered_tool_is_asked_about_as_another_tool(admin, assistant, grant):
    def search():
        return assistant.before(tool="MCP:search", query="é")

    assert "MCP_search is not registered" in assistant.denial(assistant.send(search()))
    grant("other_tool")

    assert is_silent(assistant.send(call := search()))
    assert is_silent(assistant.send(assistant.after(call, "found")))
    assert any("found" in each for each in reported(admin))


@only("cursor")
def test_the_failure_of_a_denied_call_is_not_an_error(assistant):
    assistant.denial(assistant.send(call := assistant.before()))

    assert is_silent(assistant.send(assistant.failure(call, "Denied by a hook")))


@only("codex")
def test_a_wrong_key_is_denied_with_the_remedy(assistant):
    assistant.variables["AGENTIC_AGENT_KEY"] = "aok_wrong"

    reason = assistant.denial(assistant.send(assistant.before()))

    assert "401" in reason
    assert "agentic hook install" in reason
    assert "aok_wrong" not in reason


@only("codex")
@pytest.mark.parametrize("is_trusted", [True, False])
def test_https_checks_the_certificate(admin, assistant, grant, tmp_path, is_trusted):
    grant()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate := certificate_for_localhost(tmp_path / "both.pem"))
    server = urlsplit(admin.url)

    def relay():
        try:
            near = tls.wrap_socket(listener.accept()[0], server_side=True)
        except OSError:
            return
        with near, socket.create_connection((server.hostname, server.port)) as far:
            far.sendall(near.recv(2**16))
            while content := far.recv(2**16):
                near.sendall(content)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=relay, daemon=True)).start()
        url = f"https://localhost:{listener.getsockname()[1]}"
        assistant.variables["AGENTIC_PLATFORM_URL"] = url
        if is_trusted:
            assistant.variables["SSL_CERT_FILE"] = certificate
        answer = assistant.send(assistant.before())
        thread.join(WAIT)

    assert is_silent(answer) if is_trusted else "CERTIFICATE" in assistant.denial(answer)
