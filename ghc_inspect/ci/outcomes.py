"""The results of triage for several cores or processes, grouped by cause."""

from typing import NamedTuple

from ghc_common.render.text import Report

# The less a verdict says that something is wrong, the later it comes.
_LESS_TELLING = {"busy": 1, "mutual-wait": 1, "external-wait": 2, "idle": 2, "unknown": 2}


class Outcome(NamedTuple):
    source: str  # the core's name, or the process
    report: Report | None
    error: str = ""  # why there is no report


class SignatureGroup(NamedTuple):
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
    def groups(self) -> list[SignatureGroup]:
        """The most telling first: any that has found something wrong, and among equals the commonest."""
        found: dict[str, SignatureGroup] = {}
        for source, report, _ in self.outcomes:
            if report:
                signature = report["signature"]
                found.setdefault(signature, SignatureGroup(signature, [], report)).sources.append(source)
        return sorted(
            found.values(),
            key=lambda group: (_LESS_TELLING.get(group.report["verdict"]["kind"], 0), -len(group.sources)),
        )

    @property
    def unexplained(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.report is None]
