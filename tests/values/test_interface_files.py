"""Finding interface files, and refusing those of another build."""

import os
import shutil
import subprocess

import pytest

from ghc_common.datatypes.catalogue import DataTypes
from ghc_common.datatypes.interface_files import Settings
from tests.support import Core, build, cli, make_core
from tests.support.compilers import compiler, compiler_with_libraries
from tests.support.provision import check_output, once

from .samples import InProcess, open_program

FIELDS = "width :: !Int, height :: !Int, depth :: !Double"
MAIN = """module Main (main, box) where
import Foreign
import Shape
foreign import ccall unsafe "abort" abort :: IO ()
box :: (Box, Maybe Cost)
box = (Box 1 2 3, Just (Cost 4 5))
{-# NOINLINE box #-}
main :: IO ()
main = newStablePtr box >> print box >> abort
"""
EXACT = "Box {width = 1, height = 2, depth = 3.0}"


def shape(fields=FIELDS):
    box = f"data Box = Box {{{fields}}} deriving Show"
    return f"module Shape where\n{box}\ndata Cost = Cost !Int Int deriving Show\n"


def core_of(*flags):
    return make_core(build({"Main.hs": MAIN, "Shape.hs": shape()}, flags=["-O", *flags]))


def moved(core, folder, *, stripped=False):
    """Away from its interface files, and with the address that its symbols gave."""
    exe = shutil.copy(core.exe, folder)
    if stripped:
        subprocess.run(["strip", exe], check=True)
    opened = InProcess(open_program(Core(core.path, folder / "prog")))
    opened.program.binary.shared(DataTypes).configure(Settings(ghc=str(compiler())))
    return opened, open_program(core).address("Main.box.1")


def interface(fields):
    return build({"Shape.hs": shape(fields)}, flags=["-O", "-c", "-o", "Shape.o"]).with_name("Shape.hi")


@pytest.mark.parametrize(
    "binary",
    ["stripped", *(pytest.param(each, marks=pytest.mark.slow) for each in ("provenance", "symbols"))],
)
@pytest.mark.parametrize(
    "fields",
    [
        "breadth :: !Int, height :: !Int, depth :: !Double",
        "width :: !Int, tallness :: !Int, depth :: !Double",
        "height :: !Int, width :: !Int, depth :: !Double",
        "width :: !Int, depth :: !Double, height :: !Int",
        "width :: !Word, height :: !Int, depth :: !Double",
        "width :: !Int, height :: !Int",
        "width :: Int, height :: !Int, depth :: !Double",
    ],
)
def test_a_file_from_another_build_is_not_believed(binary, fields, tmp_path):
    shutil.copy(interface(fields), tmp_path)
    core = core_of(*["-finfo-table-map"] * (binary == "provenance"))
    opened, box = moved(core, tmp_path, stripped=binary != "symbols")
    assert opened.json(box)["value"] == (EXACT if binary == "provenance" else "Box 1 2 3.0")


def test_a_file_that_is_newer_than_the_program_needs_naming(tmp_path):
    opened, box = moved(core_of(), tmp_path, stripped=True)
    path = shutil.copy(core_of().exe.with_name("Shape.hi"), tmp_path)
    os.utime(path, (0, os.path.getmtime(tmp_path / "prog") + 60))
    assert opened.json(box)["value"] == "Box 1 2 3.0"
    assert opened.json(f"{box} --interfaces {tmp_path} --ghc {compiler()}")["value"] == EXACT


@pytest.mark.slow
def test_what_is_in_doubt_stays_raw_and_runtime_says_why(tmp_path):
    core = core_of()
    target = ["--core", core.path, "--exe", shutil.copy(core.exe, tmp_path)]
    report = cli("closure", "Main.box.2", "--json", *target).json()
    assert report["value"] == "Just (Cost 5 <raw 4>)"
    assert "padding" in report["caveats"][0]
    assert "--interfaces DIR" in cli("runtime", *target).text
    options = ["--interfaces", core.exe.parent, "--ghc", compiler()]
    assert cli("closure", "Main.box.2", *options, *target).text == "Just (Cost 4 5)\n"
    assert str(core.exe.with_name("Main.hi")) in cli("runtime", *options, *target).text
    assert "cannot run" in cli("closure", "Main.box", "--ghc", tmp_path / "none", *target).error


def test_only_a_compiler_on_the_path_is_run(monkeypatch, tmp_path):
    core = core_of()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert open_program(core).show("Main.box.1") == "Box 1 2 3.0"
    monkeypatch.setenv("PATH", str(compiler().parent))
    assert open_program(core).show("Main.box.1") == EXACT


@pytest.mark.slow
def test_a_librarys_file_is_found_through_its_package_database(monkeypatch):
    source = MAIN.replace("import Shape", "import Data.Version").replace("Box, Maybe Cost", "Version, ()")
    core = make_core(build(source.replace("Box 1 2 3, Just (Cost 4 5)", "Version [1] [], ()"), flags=["-O"]))
    monkeypatch.setenv("PATH", str(compiler().parent))
    assert open_program(core).show("Main.box.1") == "Version {versionBranch = [1], versionTags = []}"


CABAL = """cabal-version: 3.4
name: shapes
version: 1
library
  exposed-modules: Shape
  hs-source-dirs: src
  build-depends: base
executable prog
  main-is: Main.hs
  default-language: Haskell2010
  build-depends: base, shapes
"""


@pytest.mark.slow
def test_cabals_files_are_found_from_a_copy_in_the_project(monkeypatch):
    tools = compiler_with_libraries().parent
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")

    def make(folder):
        files = {"shapes.cabal": CABAL, "Main.hs": MAIN, "src/Shape.hs": shape(), "home/config": ""}
        for name, text in {**files, "bin/.keep": ""}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        check_output(
            ["cabal", "build", "--offline"], cwd=folder, env={**os.environ, "CABAL_DIR": str(folder / "home")}
        )
        shutil.copy(next(path for path in folder.rglob("build/prog/prog") if path.is_file()), folder / "bin")

    core = make_core(once("builds/cabal-shapes", make, CABAL + MAIN + shape()) / "bin/prog")
    assert open_program(core).show("Main.box") == f"({EXACT},Just (Cost 4 5))"
