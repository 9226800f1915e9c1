"""Weighted stacks, and the totals that follow from them."""

from __future__ import annotations

from collections import defaultdict
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterator, Sequence

_MAX_STACKS = 50_000


class Mode(StrEnum):
    CPU = "cpu"
    WALL = "wall"
    ALLOCATION = "allocation"

    @property
    def unit(self) -> Literal["bytes", "seconds"]:
        return "bytes" if self is Mode.ALLOCATION else "seconds"


class Owner(StrEnum):
    """Whose a frame is."""

    USER = "your code"
    LIBRARY = "library"
    C = "C"
    RUNTIME = "runtime"
    COLLECTOR = "collector"
    STATE = "state"  # no code, but what a thread was doing, or which program it belongs to


class Site(NamedTuple):
    """A frame of a sample."""

    function: str
    location: str | None
    owner: Owner


Sites = tuple[Site, ...]  # from the root to the leaf

COLLECTOR = Site("[garbage collector]", None, Owner.COLLECTOR)
SCHEDULER = Site("[scheduler]", None, Owner.RUNTIME)
C_THREAD = Site("[outside Haskell]", None, Owner.STATE)
UNREADABLE = Site("[unreadable]", None, Owner.STATE)
OMITTED = Site("[more frames]", None, Owner.STATE)


class Cost(NamedTuple):
    site: Site
    own: float
    total: float


class Profile:
    """Weights are seconds or, for allocation, bytes."""

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self.samples = 0
        self.lost = 0
        self._weights: defaultdict[tuple[str, Sites], float] = defaultdict(float)

    @classmethod
    def of_all(cls, parts: Sequence[Profile]) -> Profile:
        whole = cls(parts[0].mode)
        for part in parts:
            for key, weight in part._weights.items():
                whole._weights[key] += weight
            whole.samples += part.samples
            whole.lost += part.lost
        return whole

    def add(self, program: str, sites: Sites, weight: float) -> None:
        self.samples += 1
        self.lost += sites[0] is UNREADABLE
        if (program, sites) not in self._weights and len(self._weights) >= _MAX_STACKS:
            sites = (OMITTED, *sites[-2:])
        self._weights[program, sites] += weight

    @property
    def total(self) -> float:
        return sum(self._weights.values())

    @property
    def programs(self) -> list[str]:
        return list(dict.fromkeys(program for program, _ in self._weights))

    def stacks(self) -> Iterator[tuple[Sites, float]]:
        """Under the name of their program, if there are several."""
        several = len(self.programs) > 1
        for (program, sites), weight in self._weights.items():
            yield (Site(program, None, Owner.STATE), *sites) if several else sites, weight

    def by_function(self) -> dict[Sites, float]:
        """The stacks without their lines, and with each function once, where it is innermost."""
        chief_sites = self._chief_sites()
        merged: defaultdict[Sites, float] = defaultdict(float)
        for sites, weight in self.stacks():
            path = tuple(reversed(dict.fromkeys(chief_sites[site.function] for site in reversed(sites))))
            merged[path] += weight
        return merged

    def _chief_sites(self) -> dict[str, Site]:
        """For each function, the site that is on the most stacks by weight."""
        best: dict[str, Site] = {}
        for cost in sorted(self.costs(lambda site: site), key=lambda c: (not c.site.location, -c.total)):
            best.setdefault(cost.site.function, cost.site)
        return best

    def costs(self, group: Callable[[Site], Hashable]) -> list[Cost]:
        """For each group of sites, the weight of the stacks that end in it, and of those that hold it."""
        own: defaultdict[Hashable, float] = defaultdict(float)
        total: defaultdict[Hashable, float] = defaultdict(float)
        sites_of: dict[Hashable, Site] = {}
        for sites, weight in self.stacks():
            own[group(sites[-1])] += weight
            for key, site in {group(site): site for site in sites}.items():
                total[key] += weight
                sites_of[key] = site
        costs = (Cost(site, own[key], total[key]) for key, site in sites_of.items())
        return sorted(costs, key=lambda cost: (-cost.own, -cost.total))

    def functions(self) -> list[Cost]:
        chief_sites = self._chief_sites()
        costs = self.costs(lambda site: site.function)
        return [cost._replace(site=chief_sites[cost.site.function]) for cost in costs]

    def lines(self) -> list[Cost]:
        """A sample belongs to its innermost line, so code with no lines counts in its caller."""
        located = Profile(self.mode)
        for sites, weight in self.stacks():
            if known := tuple(site for site in sites if site.location):
                located.add("", known, weight)
        return located.costs(lambda site: site.location)

    def share_of(self, root: Site) -> float:
        return sum(weight for sites, weight in self.stacks() if root in sites) / (self.total or 1)
