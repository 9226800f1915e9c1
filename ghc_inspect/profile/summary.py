"""The costliest functions and lines, as JSON and as text."""

from collections.abc import Iterator

from ghc_common.profile.samples import COLLECTOR, Cost, Mode, Owner, Profile
from ghc_common.render.text import Line, Report, plural, size, table

_WHAT = {Mode.CPU: "of CPU time", Mode.WALL: "of threads' time", Mode.ALLOCATION: "allocated"}


def summary(profile: Profile, limit: int) -> Report:
    def rows(costs: list[Cost]) -> list[Report]:
        return [
            {**site._asdict(), "self": own, "total": total} for site, own, total in costs[: limit or None]
        ]

    functions = profile.functions()
    callers = sorted(functions, key=lambda cost: -cost.total)
    return {
        "mode": profile.mode,
        "unit": profile.mode.unit,
        "programs": profile.programs,
        "samples": profile.samples,
        "lost": profile.lost,
        "total": profile.total,
        "collector_share": profile.share_of(COLLECTOR),
        "functions": rows([cost for cost in functions if cost.own]),
        "callers": rows([cost for cost in callers if cost.site.owner is Owner.USER] or callers),
        "lines": rows([cost for cost in profile.lines() if cost.own]),
    }


def headline(report: Report) -> str:
    total = size(round(report["total"])) if report["unit"] == "bytes" else f"{report['total']:,.2f} s"
    collector = f", {report['collector_share']:.0%} in the collector" * bool(report["collector_share"])
    samples = f"{plural(report['samples'], 'sample')}, {report['lost']:,} unreadable"
    programs = ", ".join(report["programs"]) or "Nothing"
    return f"{programs}: {total} {_WHAT[report['mode']]}{collector} ({samples})"


def costs(report: Report, key: str, title: str) -> Iterator[Line]:
    def row(cost: Report) -> list[Line]:
        parts = [(cost["function"], "name"), (cost["location"] or "", "location")]
        first, second = parts[::-1] if key == "lines" else parts
        return [*(f"{cost[share] / report['total']:.1%}" for share in ("self", "total")), [first], [second]]

    if report[key]:
        yield ""
        yield from table(["Self", "Total", title, ""], list(map(row, report[key])), right=(0, 1))


def text(report: Report) -> Iterator[Line]:
    yield [(headline(report), "heading")]
    yield from costs(report, "functions", "Function")
    yield from costs(report, "callers", "Caller")
    yield from costs(report, "lines", "Line")
