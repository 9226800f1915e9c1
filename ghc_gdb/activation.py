"""Hooking into gdb's own commands, for Haskell programs only. Others pay for one look at each file."""

from __future__ import annotations

import gdb

from ghc_common.debugger.recognise import holds_runtime

from .paths import with_any_paths
from .settings import NAME


def activate(progspace: gdb.Progspace) -> None:
    if NAME not in progspace.frame_filters:
        from .frame_commands import install_hooks
        from .frame_filter import HaskellFrameFilter
        from .printers import ClosurePrinters
        from .unwinder import UNWINDER

        progspace.frame_unwinders.insert(0, UNWINDER)
        progspace.frame_filters[NAME] = HaskellFrameFilter()
        progspace.pretty_printers.append(ClosurePrinters())
        install_hooks()


def _deactivate(event: gdb.ClearObjFilesEvent) -> None:
    progspace = event.progspace
    if progspace.frame_filters.pop(NAME, None):
        progspace.frame_unwinders = [hook for hook in progspace.frame_unwinders if hook.name != NAME]
        progspace.pretty_printers = [p for p in progspace.pretty_printers if getattr(p, "name", "") != NAME]


def _consider(objfile: gdb.Objfile) -> None:
    progspace, path = objfile.progspace, with_any_paths(lambda: objfile.filename)
    if path and progspace and NAME not in progspace.frame_filters:
        is_executable = path == with_any_paths(lambda: progspace.filename)
        if holds_runtime(path.removeprefix("target:"), is_executable=is_executable):
            activate(progspace)


def on_new_objfile(event: gdb.NewObjFileEvent) -> None:
    _consider(event.new_objfile)


def watch_for_haskell() -> None:
    gdb.events.new_objfile.connect(on_new_objfile)
    gdb.events.clear_objfiles.connect(_deactivate)
    for progspace in gdb.progspaces():
        for objfile in progspace.objfiles():
            _consider(objfile)
        if NAME in progspace.frame_filters:
            gdb.invalidate_cached_frames()
