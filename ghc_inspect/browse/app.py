"""The screen: a history of outlines, the selected line's source, and a search box."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Footer, Input, Static, Tree
from textual.widgets.tree import TreeNode

from ghc_common.commands.dispatch import explain
from ghc_common.render.text import Line, styled, with_prefix

from ..session import ShellSession
from .items import Item, Items, note
from .views import Views

_PAGE = 100  # lines read at a time
_SOURCE_LINES, _MANY_SOURCE_LINES = 3, 11
_WHOLE_LINES = 5  # over which the selected line may be wrapped


@dataclass(frozen=True)
class More:
    """The lines after those shown."""

    rest: Iterator[Item]


type Branch = TreeNode[Item | More]


def _text(line: Line) -> Text:
    return Text.assemble(*styled(line, ShellSession.prefix))


def _next_page(items: Items) -> tuple[list[Item], More | None]:
    page: list[Item] = []
    try:
        rest = iter(items())
        page.extend(islice(rest, _PAGE + 1))
    except Exception as error:
        return [*page, Item([(with_prefix(explain(error), ShellSession.prefix), "problem")])], None
    return page[:_PAGE] or [note("nothing")], More(chain(page[_PAGE:], rest)) if page[_PAGE:] else None


class Outline(Tree[Item | More]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "open", show=False),
        Binding("left", "close", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]
    show_root, guide_depth = False, 2

    def __init__(self, title: str, items: Items) -> None:
        super().__init__("", Item("", items))
        self.title = title

    def action_open(self) -> None:
        if (node := self.cursor_node) and node.is_expanded and node.children:
            self.move_cursor(node.children[0])
        elif node and node.allow_expand:
            node.expand()

    def action_close(self) -> None:
        if (node := self.cursor_node) and node.is_expanded:
            node.collapse()
        elif node and node.parent is not self.root:
            self.action_cursor_parent()


class Browser(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #title { height: 1; text-style: reverse; }
    #outlines { height: 1fr; }
    Outline { scrollbar-size: 1 1; }
    #details { height: auto; min-height: 7; border-top: solid ansi_bright_black; }
    Input { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "view('threads')", "threads"),
        Binding("c", "view('census')", "census"),
        Binding("d", "view('dominators')", "dominators"),
        Binding("l", "view('leaks')", "leaks"),
        Binding("h", "holders", "holders"),
        Binding("b,backspace,escape", "back", "back"),
        Binding("slash", "search", "find"),
        Binding("s", "source", "source"),
        Binding("q,ctrl+c", "quit", "quit"),
    ]

    def __init__(self, views: Views) -> None:
        super().__init__()
        self._views = views
        self._history: list[Outline] = []
        self._one_reader = threading.Lock()
        self._reads = 0
        self._source_lines = _SOURCE_LINES

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        yield Container(id="outlines")
        yield Static(id="details")
        yield Input(placeholder="Session hits > 7, or Main.table, or an address", compact=True)
        yield Footer(compact=True)

    async def on_mount(self) -> None:
        self.theme = "ansi-dark"
        await self.action_view("threads")

    @property
    def outline(self) -> Outline:
        return self._history[-1]

    @property
    def selected(self) -> Item | None:
        node = self.outline.cursor_node
        return node.data if node and isinstance(node.data, Item) else None

    async def action_view(self, name: str) -> None:
        await self._go(name, getattr(self._views, name))

    async def action_holders(self) -> None:
        if (item := self.selected) and item.holders:
            await self._go("holders" + (f" of {item.address:#x}" if item.address else ""), item.holders)
        else:
            self.notify("Select an object, a thread or a row of the census.")

    async def action_back(self) -> None:
        search = self.query_one(Input)
        if search.display:
            search.display = False
        elif len(self._history) > 1:
            await self._history.pop().remove()
        self._show_current()

    def action_search(self) -> None:
        search = self.query_one(Input)
        search.display = True
        search.focus()

    def action_source(self) -> None:
        self._source_lines = _SOURCE_LINES + _MANY_SOURCE_LINES - self._source_lines
        self._show_details()

    @on(Input.Submitted)
    async def _search(self, event: Input.Submitted) -> None:
        event.input.display = False
        if event.value.strip():
            await self._go(f"find {event.value}", partial(self._views.find, event.value))
        self._show_current()

    async def _go(self, title: str, items: Items) -> None:
        if self._history:
            self.outline.display = False
        self._history.append(Outline(title, items))
        await self.query_one("#outlines").mount(self.outline)
        self.outline.root.expand()
        self._show_current()

    def _show_current(self) -> None:
        self.outline.display = True
        self.outline.focus()
        self._show_title()
        self._show_details()

    def _show_title(self) -> None:
        trail = " > ".join(outline.title for outline in self._history)
        start = f" {self._views.program_name}{' (reading...)' * bool(self._reads)}: "
        room = max(self.size.width - len(start) - 1, 10)
        self.query_one("#title", Static).update(
            _text(start + (trail if len(trail) <= room else f"...{trail[3 - room :]}"))
        )

    @on(Tree.NodeHighlighted)
    def _show_details(self) -> None:
        lines: list[Text] = []
        if item := self.selected:
            width, whole = self.size.width, _text(item.line)
            lines += whole.wrap(self.console, width, overflow="fold", no_wrap=False)[:_WHOLE_LINES]
            lines += map(_text, self._views.details(item, self._source_lines))
            for line in lines:
                line.truncate(width, overflow="ellipsis")
        self.query_one("#details", Static).update(Text("\n").join(lines))

    @on(Tree.NodeExpanded)
    def _fill(self, event: Tree.NodeExpanded[Item | More]) -> None:
        node, data = event.node, event.node.data
        if isinstance(data, More) and node.parent:
            node.data = None
            self.run_worker(self._read_into(node.parent, lambda: data.rest, node))
        elif isinstance(data, Item) and data.children and not node.children:
            self.run_worker(
                self._read_into(node, data.children, node.add_leaf(_text(note("reading...").line)))
            )

    async def _read_into(self, parent: Branch, items: Items, placeholder: Branch) -> None:
        page, more = await self._in_background(partial(_next_page, items))
        tree = parent.tree
        cursor = None if tree.cursor_node is placeholder else tree.cursor_node
        placeholder.remove()
        for item in page:
            node = parent.add(_text(item.line), item, allow_expand=bool(item.children))
            cursor = cursor or node
            if item.is_open:
                node.expand()
        if more:
            parent.add(_text(note("more").line), more)
        # Lines may have been added above the cursor, which Textual keeps by its number.
        if cursor and tree.last_line >= 0:
            tree.move_cursor(cursor)
        self._show_details()

    async def _in_background[T](self, work: Callable[[], T]) -> T:
        """One at a time, since analyses share caches; and in a daemon, so that quitting never waits."""
        result = Future[T]()

        def run() -> None:
            with self._one_reader:
                if result.set_running_or_notify_cancel():
                    try:
                        result.set_result(work())
                    except Exception as error:
                        result.set_exception(error)

        self._reads += 1
        self._show_title()
        threading.Thread(target=run, daemon=True).start()
        answer = await asyncio.wrap_future(result)
        self._reads -= 1
        self._show_title()
        return answer
