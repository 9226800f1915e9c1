"""The results of triage for several cores or processes, grouped by cause."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ghc_common.render.text import Report


_NOTHING_FOUND = ("idle", "unknown")


class Outcome(NamedTuple):
    source: str  # the core's name, or the process
    report: Report | None
    error: str = ""  # why there is no report


class Group(NamedTuple):
    signature: str
    sources: list[str]
    report: Report  # of the first source


class Results(NamedTuple):
    subject: str  # the folder, core or command
    headline: str
    outcomes: list[Outcome]
    status: int | None = None  # of the command, for `run`
    timed_out: bool = False

    @property
    def groups(self) -> list[Group]:
        """The most telling first: any that has found something wrong, and among equals the commonest."""
        found: dict[str, Group] = {}
        for source, report, _ in self.outcomes:
            if report:
                signature = report["signature"]
                found.setdefault(signature, Group(signature, [], report)).sources.append(source)
        return sorted(
            found.values(),
            key=lambda group: (group.report["verdict"]["kind"] in _NOTHING_FOUND, -len(group.sources)),
        )

    @property
    def unexplained(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.report is None]
