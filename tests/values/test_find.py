"""`heap find` and paths, against the same sessions made in Python."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghc_common.commands.completion import complete
from ghc_common.commands.table import BY_NAME
from ghc_common.errors import InspectError
from ghc_common.heap import comparisons
from ghc_common.heap.find import find
from ghc_common.values.queries import parse_query
from tests.support import build, make_core, session

from .samples import SOURCES, InProcess, open_program

COUNT = 600
FIRST = (
    'Session {user = UserId 1, role = "staff", hits = 1, level = 1, email = Just (Email {address = '
    '"u1@example.org"}), name = "u1", state = Idle 5, limits = Limits {maxBody = -1, ratio = 0.1}, '
    "score = 0.25, seen = <IORef 1>}"
)


def service_core(count=COUNT, flags=("-O", "-finfo-table-map")):
    return make_core(build(SOURCES.with_name("service"), flags=flags), [count])


@pytest.fixture(scope="module")
def service():
    return InProcess(open_program(service_core()))


def made(n):
    role = ["guest", "staff", "café", "staffer"][n % 4]
    return SimpleNamespace(n=n, role=role, hits=n % 11, level=(n + 128) % 256 - 128, name=f"u{n % 100}")


QUERIES = {
    'hits == 7 && role == "staff"': lambda s: s.hits == 7 and s.role == "staff",
    "level < -100 || not (hits /= 0)": lambda s: s.level < -100 or s.hits == 0,
    "user >= 590": lambda s: s.n >= 590,
    "3 > user": lambda s: s.n < 3,
    'role contains "aff" && role != "staff"': lambda s: s.role == "staffer",
    '"é" `isSuffixOf` role': lambda s: s.role == "café",
    'role > "h"': lambda s: s.role > "h",
    'name == "u7"': lambda s: s.name == "u7",
    'name /= "u70"': lambda s: s.name != "u70",
    '"9" in name': lambda s: "9" in s.name,
    'email == "u3@example.org"': lambda s: s.n % 100 == 3,
    'email.address contains "u13@"': lambda s: s.n % 100 == 13,
    "email == Nothing": lambda s: s.n % 2 == 0,
    "email == Just": lambda s: s.n % 2,
    "state == Idle": lambda s: s.n % 3 == 1,
    "state.1 == 5": lambda s: s.n % 3 == 1,
    "limits.maxBody == (-17)": lambda s: s.n == 17,
    "limits.ratio == 0.1": lambda s: s.n % 5 == 1,
    "seen == 49": lambda s: s.n % 50 == 49,
    "hits > level": lambda s: s.hits > s.level,
    "score < 5": lambda s: s.n < 20 and s.n % 10,
    "not (score < 5)": lambda s: s.n >= 20 and s.n % 10,
    "score < 5 || hits == 0": lambda s: (s.n < 20 and s.n % 10) or s.hits == 0,
}


@pytest.mark.parametrize("few", [comparisons._FEW, COUNT], ids=["planned", "singly"])
def test_queries_agree_with_python(service, monkeypatch, few):
    monkeypatch.setattr(comparisons, "_FEW", few)
    program = service.program
    users = {a: program.closure(a).words[0] for a in find(program, "Session").addresses.tolist()}
    for query, holds in QUERIES.items():
        found = sorted(users[address] for address in find(program, "Session", query).addresses.tolist())
        assert found == [n for n in range(COUNT) if holds(made(n))], query


def test_a_thunk_is_counted_apart(service):
    found = find(service.program, "Session", "score >= 0")
    assert (found.candidates, len(found.addresses), found.unevaluated) == (COUNT, COUNT * 0.9, COUNT * 0.1)
    assert find(service.program, "Session", "score >= 0 && user == 10").unevaluated == 1


def test_a_type_stands_for_its_constructors(service):
    assert [each.name for each in find(service.program, "State").constructors] == ["Active", "Closed", "Idle"]
    assert len(find(service.program, "Model.State", ". /= Active").addresses) == 2


@pytest.mark.parametrize(
    ("target", "query", "words"),
    [
        ("Session", "hist == 7", "did you mean hits?); its fields are user, role, hits, level, email, name,"),
        ("Session", "hits == 99 && limits.max == 1", "its fields are maxBody, ratio"),
        ("Session", "role == staff", "no field staff"),
        ("Session", 'hits == "7"', "cannot compare hits"),
        ("Session", "role == Staff", "double quotes"),
        ("Session", "hits = 7", "write =="),
        ("Session", "hits >", "at the end"),
        ("Session", "__import__('os').system('x')", "expression"),
        ("Session", "(" * 500, "limit"),
        ("Sesion", None, "did you mean Session?"),
    ],
)
def test_mistakes_are_explained(service, target, query, words):
    with pytest.raises(InspectError) as raised:
        find(service.program, target, query)
    assert words in str(raised.value)


@given(
    st.lists(st.sampled_from([*"a . 1 - ( ) [ ] \" ' \\ && || not == < in X _ e 0x `".split(), " "])).map(
        "".join
    )
)
def test_any_text_is_a_query_or_is_refused(text):
    try:
        query = parse_query(text)
    except InspectError as error:
        assert str(error)
    else:
        assert query == parse_query(f"({text} )")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("config.maxBody", "4096"),
        ("sessions[1]", FIRST),
        ("sessions[599].limits", "Limits {maxBody = -599, ratio = 0.4}"),
        ('cache["bob"].email.address', '"u1@example.org"'),
        ('cache["c d"].level', "2"),
        ("cache[al].user", "UserId 0"),
        ("ports[80].ratio", "0.1"),
        ("ports[-1]", "Nothing"),
        ("1.2", "0.1"),
    ],
)
def test_paths(service, path, expected):
    assert service.json(f"Main.server.{path}")["value"] == expected


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("confg", "did you mean config?"),
        ("sessions[600]", "there is no [600]"),
        ('cache["eve"]', 'there is no ["eve"]'),
        ("sessions[0].score.x", "not been evaluated"),
        ("sessions[0].email.address", "Nothing has no field"),
    ],
)
def test_paths_that_lead_nowhere(service, path, words):
    assert words in service.run(f"Main.server.{path}").error


def test_paths_complete(service):
    def completions(typed):
        return [each.removeprefix(typed) for each in complete(BY_NAME["closure"], typed, service)]

    assert completions("Main.server.c") == ["onfig", "ache"]
    assert completions("Main.server.cache[") == ['"al"]', '"bob"]', '"c d"]']
    assert completions("Main.server.sessions[2].limits.") == ["maxBody", "ratio"]


def test_a_wide_value_is_indented(service, monkeypatch):
    monkeypatch.setattr(service, "terminal_width", lambda: 60)
    lines = service.run("Main.server.sessions[1]").text.splitlines()
    assert lines[:3] + lines[-2:] == [
        "Session {",
        "  user = UserId 1,",
        '  role = "staff",',
        "  seen = <IORef 1>",
        "}",
    ]
    assert "".join("".join(lines).split()) == "".join(FIRST.split())
    lines = service.run("Main.server -n 3").text.splitlines()
    assert max(len(line) for line in lines if "thunk" not in line and "CAF" not in line) <= 60


def test_json_has_the_tree(service):
    config, sessions, *_ = service.json("Main.server -n 4")["tree"]["children"]
    assert [(each["label"], each["type"], each["value"], each["address"]) for each in config["children"]] == [
        ("maxBody", "Int32", "4096", None),
        ("ratio", "Float", "0.1", None),
    ]
    [cell] = sessions["children"]
    assert (len(cell["children"]), cell["complete"]) == (4, False)


def test_fields_have_their_names_in_every_command(service):
    core, address = service_core(), service.program.address("Main.server.sessions[1]") & ~7
    fields = {each["label"]: each for each in service.json(address)["fields"]}
    assert [fields["level"][key] for key in ("word", "size", "type")] == ["0x1", 1, "Int8"]
    assert fields["limits.maxBody"]["value"] == "-1"
    with session("gdb", core) as gdb:
        assert "field name of" in gdb.text(f"where {fields['name']['address']}")
        assert "STRef  (in field sessions)" in gdb.text("heap dominators -d 3")
        assert "field seen" in gdb.text("heap retainers Main.server.sessions[1].seen")
        shown = [f"$ghc_field({address}, {which})" for which in ('"limits.maxBody"', '"limits.ratio" ', 9)]
        assert [gdb.execute(f"output {each}").text[:3] for each in shown] == ["-1", "0.1", "1"]
        assert gdb.execute(f'output $_streq($ghc_show($ghc_field({address}, "state")), "Idle 5")').text == "1"


def test_every_interface_finds_the_same(core_interface):
    with session(core_interface, service_core()) as opened:
        report = opened.json(
            """heap find Session --where 'user < 9 && role == "staff"' --select limits.maxBody"""
        )
        assert (report["count"], sorted(each["value"] for each in report["matches"])) == (2, ["-1", "-5"])
        [match] = opened.json("heap find Session --where user==1")["matches"]
        assert match["value"] == opened.json(f"closure {match['address']}")["value"] == FIRST
        assert "its fields are" in opened.run("heap find Session --select nme").error
