"""What each kind of argument means to a policy, and which values have no facts."""

import subprocess
import sys

import pytest

from orchestrator.domain.facts import Facts
from orchestrator.domain.json import Json
from orchestrator.governance.argument_kinds.facts import facts_of
from orchestrator.registry.tools.tables import ToolSpec


def read(kind: str, fact: str, value: Json, base: str | None = None) -> Facts:
    tool = ToolSpec.model_validate(
        {"name": "t", "argumentKinds": {"a": kind}, "baseDirectory": base}
    )
    return facts_of(tool, {"a": value}, [fact])


def with_facts(kind: str, fact: str, values: list[Json], base: str | None = None) -> list[Json]:
    return [value for value in values if fact not in read(kind, fact, value, base).unknown]


def test_paths_are_resolved_before_their_folders_are_listed() -> None:
    table = {
        "/data": ["/", "/data"],
        "//data//a/./b/../c/": ["/", "/data", "/data/a", "/data/a/c"],
        "/data/../../etc": ["/", "/etc"],
        "/database": ["/", "/database"],
        "a b/[id].tsx": ["/", "/data", "/data/a b", "/data/a b/[id].tsx"],
        "../x": ["/", "/x"],
        "/": ["/"],
    }
    found = {path: read("path", "paths", path, "/data/").paths for path in table}
    assert {path: each and each.all_under for path, each in found.items()} == table


def test_several_paths_share_some_folders() -> None:
    found = read("path", "paths", ["/data/a", "/etc"])
    assert found.paths
    assert found.paths.all_under == ["/"]
    assert found.paths.any_under == ["/", "/data", "/data/a", "/etc"]
    assert [note.text for note in found.notes] == ["This names the paths /data/a, /etc."]


def test_a_path_that_a_tool_might_read_differently_has_no_facts() -> None:
    values: list[Json] = [
        *("", "~/.ssh", "$HOME/x", "%TEMP%/x", "C:/x", "C:x", "/data/..\\etc", "file:///etc"),
        *(" /etc", '"/etc"', "/data/a\0", "/data/%2e%2e/etc", "/data/*", "/data/{..,a}/etc"),
        *("/data/.. /etc", "/data/\uff0e\uff0e/etc", "/a" * 65, None, 7, [], [["/data"]]),
        ["/data"] * 1001,
    ]
    assert with_facts("path", "paths", values, "/data") == []
    assert read("path", "paths", "a").unknown == {
        "paths": "the argument `a` has a relative path, and the tool has no `baseDirectory`"
    }


def test_hosts_have_one_spelling() -> None:
    table = {
        "HTTPS://Corp.COM.:8443/a@b?c=//d#@e": "corp.com",
        "https://evil.com#@corp.com": "evil.com",
        "https://bücher.example/ü": "xn--bcher-kva.example",
        "https://corp.com\u3002evil.com": "corp.com.evil.com",
        "ws://192.0.2.1": "192.0.2.1",
        "http://[2001:DB8:0::1]:80/": "2001:db8::1",
        "http://[::ffff:192.0.2.1]/": "192.0.2.1",
    }
    assert {url: read("url", "hosts", url).hosts for url in table} == {
        url: [host] for url, host in table.items()
    }


def test_a_url_that_clients_read_differently_has_no_facts() -> None:
    values: list[Json] = [
        *("https://corp.com@evil.com", "https://evil.com\\.corp.com", "https://co\trp.com"),
        *("corp.com", "//corp.com", "https:corp.com", "https:///corp.com", "file://corp.com/etc"),
        *("https://%63orp.com", "https://faß.de", "http://3221225985", "http://0xc0.0.2.1"),
        *("http://192.0.2.01", "http://[::1", "https://corp.com:x", "https://a.com https://b.com"),
        *("https://{a,b}.com", "https://evil.com\uff0f.corp.com", "https://a..com"),
    ]
    assert with_facts("url", "hosts", values) == []


def test_every_recipient_counts() -> None:
    table = {
        "Ann+x@Corp.COM": ["corp.com"],
        '"Sales, EU (all)" <sales@corp.com>, b@other.org': ["corp.com", "other.org"],
        "Büro <o'x@bücher.example>": ["xn--bcher-kva.example"],
        "corp.com <a@evil.com>": ["evil.com"],
    }
    assert {text: read("email", "emailDomains", text).email_domains for text in table} == table


def test_an_address_that_mailers_read_differently_has_no_facts() -> None:
    values: list[Json] = [
        *("", "root", "a@corp.com, root", "a@evil.com@corp.com", '"a@evil.com"@corp.com'),
        *("a@evil.com <b@corp.com>", '"a@evil.com" <b@corp.com>', "a@corp.com b@evil.com"),
        *("a@corp.com;b@evil.com", "team: a@corp.com;", "a@corp.com (b)", "a@[192.0.2.1]"),
        *("a@corp.com\nBcc: b", "a%evil.com@corp.com", "evil.com!a@corp.com", "|sh@corp.com"),
        *("<@evil.com:a@corp.com>", "=?utf-8?q?a=40evil.com?=@corp.com", "-f@corp.com", "a@"),
    ]
    assert with_facts("email", "emailDomains", values) == []


def test_ordinary_commands_list_their_programs() -> None:
    table = {
        "ls -la | grep 'a; rm' && git status; ./ls &": "./ls git grep ls",
        'git commit -m "Fix \\"a\\" \\$(b)\n\nÄrger" # rm': "git",
        "r''m x; \\cp a b; \"/bin/mv\" a b": "/bin/mv cp rm",
        'CI=1 LC_ALL=C npm test -- "$HOME/${name}" *.js ~/x {a,b} 2>&1 >/dev/null': "npm",
        "cd src && pytest -k 'not slow' \\\n  -x | tail -5": "cd pytest tail",
        'for f in *.py; do wc -l "$f"; done': "wc",
        'if [ -f "$f" ] && ! grep -q a b; then echo y; else (pwd); fi': "[ echo grep pwd",
        'set -euo pipefail\nwhile read -r line; do echo "$line"; done < in': "echo read set",
        "cat > f <<'EOF'\n$(rm x) `rm`\nEOF\nls": "cat ls",
        "cat <<-EOF | wc\n\t$HOME\n\tEOF": "cat wc",
        "export NODE_ENV=test; { make; }": "export make",
        "sudo -u app env CI=1 timeout -s 9 5 nice -n5 rm x": "env nice rm sudo timeout",
        "/usr/bin/env rm; time make; command -v sh": "/usr/bin/env command make rm time",
        "ls | xargs -n 1 -I{} cp {} d; ls | xargs": "cp echo ls xargs",
        "find . -name '*.py' -exec grep -l a {} + -exec rm {} \\;": "find grep rm",
        "bash -lc 'ls; sh -c \"rm x\"'": "bash ls rm sh",
        "env > f rm x": "env rm",
        "printf '%s\\n' a; git show HEAD~1 HEAD@{1}; grep a$ <<< b; cut -d$'\\t'": (
            "cut git grep printf"
        ),
    }
    found = {text: read("shell", "programs", text) for text in table}
    assert {t: f.unknown or " ".join(f.programs or ()) for t, f in found.items()} == table


def test_a_command_whose_programs_are_uncertain_has_no_facts() -> None:
    values: list[Json] = [
        *("", "# ls", "ls 'a", "ls $(rm)", 'ls "`rm`"', "cat <(rm)", "ls $((a))", "ls ${a@P}"),
        *("$p", "l?", "{rm,x}", "~/ls", "$'\\x72m'", "eval ls", ". ./x", "ls | sh", "sh x.sh"),
        *('sh -c "$x"', "ls() { rm; }; ls", "alias ls=rm", "trap rm EXIT", "hash -p /bin/rm ls"),
        *("PATH=. ls", "PATH=.; ls", "export PATH=.", "env LD_PRELOAD=x ls", "read PATH"),
        *("for PATH in .; do ls; done", "printf -v PATH .", "ls {PATH}>f", "set -k", "env -S rm"),
        *("test -v 'a[$(rm)]'", '[ "$a" "$b" ]', "[[ a -eq 1 ]]", "((a))", "sudo -s", "watch rm"),
        *("ls | xargs env", "ls | xargs -I ls ls", "ls | xargs find", "find . -exec {} \\;"),
        *("find . $x", "find . -fprintf -exec ls -exec rm {} +", "find . -exec sh -c 'ls {}' \\;"),
        *("ls\n\\rm", "ls\\\nof", "ls\rrm", "ls &>f rm", "time ! rm", "coproc rm", "ls >&'$(rm)'"),
        *("cat <<E\n`rm`\nE", "cat <<E\n $(rm)\nE", "cat <<E\nE\\\n\nrm\nE", "ls $'\\'' ; rm #'"),
        *("export a=$b", "env " * 10 + "ls", "ls " + "a" * 100_000),
    ]
    assert with_facts("shell", "programs", values) == []


def test_the_target_of_a_redirection_is_a_path() -> None:
    table = {
        "ls >a 2>>/etc/b </c": "/ /c /data /data/a /etc /etc/b",
        "ls /etc 2>&1 >/dev/null": "",
        "cd /etc && ls | wc > a": "/ /etc /etc/a",
        "sh -c 'ls > /etc/a'": "/ /etc /etc/a",
        "cat <<E >../a\nx\nE": "/ /a",
    }
    found = {text: read("shell", "paths", text, "/data").paths for text in table}
    assert {text: each and " ".join(each.any_under) for text, each in found.items()} == table
    uncertain: list[Json] = [
        *("ls > $f", "ls > ~/a", "ls > /e*/a", "cd a; ls > b", "cd a && ls || ls > b"),
        *("command cd /etc && ls > a", "cd - && ls > a", "cd $d && ls > a", "sh -c 'ls > a'"),
    ]
    assert with_facts("shell", "paths", uncertain, "/data") == []
    assert with_facts("shell", "programs", uncertain) == uncertain


def test_sql_lists_its_kinds_and_tables() -> None:
    table = {
        "SELECT count(*), lower(a)::char(9) FROM Orders o JOIN b USING (id);": "select: b orders",
        "select 'from x; drop', 'it''s' -- from y\n/* from z */ from a": "select: a",
        'select * from HR."Salaries"': "select: hr.salaries salaries",
        "select * from `salaries` limit 1, 2": "select: salaries",
        "select top 1 [a b] from [salaries]": "select: salaries",
        "select * from [salaries]": "select: salaries",
        "select (select 1 from a), 1 in b union table c": "select: a b c",
        "select rank() over (order by a), sum(a) filter (where a = any(array['x', $1])) from t": (
            "select: t"
        ),
        "select date_trunc('day', now() - interval '1 day'), d->>'a' from t where a in (1.5e3)": (
            "select: t"
        ),
        "select g.n from generate_series(1, 3) g(n), unnest(array[1]) u": "select: ",
        "with a(x) as (select 1 from t), b as (select * from a) select * from b": "select: t",
        "with salaries as (select * from salaries) select * from salaries": "select: salaries",
        'with "A" as (select 1) select * from A': "select: a",
        "select * from (with a as (select 1) select * from a) x, a": "select: a",
        "with recursive n as (select 1 union all select 1 from n) select * from n": "select: ",
        "with a as (select 1) delete from a": "delete: a",
        "with d as (delete from a returning *) select * from d": "delete select: a",
        "select * into b from a": "create select: a b",
        "select * from a for update": "other select: a",
        "insert into a (x) select x from b": "insert: a b",
        "insert into a values (1) on conflict (x) do update set x = 2": "insert update: a",
        "insert or replace into a values (1)": "delete insert: a",
        "merge into a using b on a.x = b.x when matched then delete": "delete merge: a b",
        "begin; update a set x = 1 from b; commit": "other update: a b",
        "create table a (x int primary key references b (x))": "create: a b",
        "create index i on a (x)": "create: a",
        "alter table a drop column x; truncate b; drop table c, d": "alter drop truncate: a b c d",
        "explain analyze delete from a": "delete other: a",
        "grant select on a to b": "other: a",
    }
    found = {text: read("sql", "sql", text) for text in table}
    assert {
        text: f"{' '.join(f.sql.kinds)}: {' '.join(f.sql.tables)}" if f.sql else f.unknown
        for text, f in found.items()
    } == table


def test_sql_whose_effects_are_uncertain_has_no_facts() -> None:
    values: list[Json] = [
        *("", ";", "selec 1", "salaries", "call p()", "do 'begin end'", "copy a to program 'x'"),
        *("select query_to_xml('table salaries', true, true, '')", "select nextval('s')"),
        *(
            "select s.lower(a)",
            'select "lower"(a)',
            "select * from read_csv('f')",
            "select s.nextval",
        ),
        *("select ('f'::text).pg_read_file", "select x.pg_read_file from lower('f') x"),
        *("select x.pg_read_file from unnest(array['f']) x", "select filter(1)"),
        *("select lower.pg_read_file from lower('f')", "select * from 'f.csv'"),
        *("select '\\', ' from salaries -- '", "select 1 /*! from salaries */", "select $$a$$"),
        *("select 1 /* /* */ */", "select 1--1 from salaries", "select 1 # a", "select 1 -- a\rb"),
        *("select a['] from salaries -- ']", 'select * from U&"s\\0061laries"', "select q'[']'"),
        *("select 1 delete from a", "select 1 shutdown", "select 1; else; delete from a"),
        *("select 1 into outfile 'f'", "truncate a cascade", "drop schema s", "select 1from a"),
        *("create function f() returns int as 'select 1' language sql", "\\! ls"),
        *("select 1 in [salaries]", "select 1 in /**/ [salaries]"),
        *("select * from " + "a" * 64, "select " + "(" * 5000 + "1" + ")" * 5000),
    ]
    assert with_facts("sql", "sql", values) == []


def test_the_parser_cannot_be_made_to_backtrack_for_ever() -> None:
    for sql in ("select * from a" + " join a" * 60, "select " + "date(" * 40 + "1 1" + ")" * 40):
        found = read("sql", "sql", sql)
        assert found.unknown or (found.sql and found.sql.tables == ["a"])


def test_no_sql_reaches_the_log(caplog: pytest.LogCaptureFixture) -> None:
    assert "hunter2" not in read("sql", "sql", "alter user a password 'hunter2'").unknown["sql"]
    assert "hunter2" not in caplog.text


def test_the_parsers_are_not_imported_until_they_are_used() -> None:
    code = "import sys, orchestrator.governance.argument_kinds.facts; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sqlglot", "tree_sitter"} & set(loaded)
