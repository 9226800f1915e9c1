"""The program whose heap the report and the browser are tried on."""

from tests.support import REPO, build, ipe_flags, make_core

SOURCE = REPO / "tests/programs/service/Service.hs"
SESSIONS = 12_000


def service():
    return build(SOURCE, flags=["-O", *ipe_flags()])


def service_core(sessions=SESSIONS):
    return make_core(service(), [str(sessions)])


def place_of(start):
    """`Service.hs:LINE` for the line that starts so."""
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if line.strip().startswith(start))
    return f"Service.hs:{number}"
