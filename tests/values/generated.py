"""Seeded programs of data declarations, each with a value that the program also gives to derived `Show`."""

import random
from typing import NamedTuple

_HEADER = """{-# LANGUAGE ExistentialQuantification, GADTs, MagicHash, StandaloneDeriving #-}
module Types where
import qualified Data.ByteString.Char8 as B
import Data.Int
import qualified Data.Text as T
import Data.Word
import GHC.Exts
"""
_MAIN = """{-# LANGUAGE MagicHash #-}
module Main (main) where
import Control.Exception
import qualified Data.ByteString.Char8 as B
import Data.Int
import qualified Data.Text as T
import Data.Word
import Foreign
import GHC.Exts
import System.IO
import System.Mem
import Types

foreign import ccall unsafe "abort" abort :: IO ()

keep :: Show a => a -> IO ()
keep value = do
  putStrLn (show value)
  () <$ (evaluate value >>= newStablePtr)
{-# NOINLINE keep #-}

main :: IO ()
main = do
  first <- newStablePtr ()
  print (toInteger (ptrToWordPtr (castStablePtrToPtr first)))
VALUES
  performMajorGC >> hFlush stdout >> abort
"""
_MARKS = ["", "", "!", "!", "!", "{-# UNPACK #-} !", "{-# UNPACK #-} !", "{-# NOUNPACK #-} !"]


class Sort(NamedTuple):
    """A type, and a way to make its values."""

    name: str
    make: object  # from a generator to Haskell source


def _integers(name, bits, signed):
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    return Sort(
        name, lambda r: f"({r.choice([low, high, r.randint(low, high), r.randint(max(low, -99), 99)])})"
    )


def _words(r):
    return '"' + "".join(r.choices("abc xyz", k=r.choice([0, 3, 7]))) + '"'


_BASIC = [
    *(_integers(f"Int{bits}", bits or 64, True) for bits in ("", "", 8, 16, 32, 64)),
    *(_integers(f"Word{bits}", bits or 64, False) for bits in ("", 8, 16, 32, 64)),
    _integers("Integer", 70, True),
    *(Sort(name, lambda r: f"({r.uniform(-1e3, 1e3):.3f})") for name in ("Double", "Float")),
    Sort("Char", lambda r: f"'{r.choice('az09 ')}'"),
    Sort("Bool", lambda r: r.choice(["True", "False"])),
    Sort("()", lambda r: "()"),
    Sort("String", _words),
    Sort("Name", _words),
    Sort("T.Text", lambda r: f"(T.drop 1 (T.pack {_words(r)}))"),
    Sort("B.ByteString", lambda r: f"(B.drop 1 (B.pack {_words(r)}))"),
]
_UNBOXED = [
    Sort("Int#", lambda r: f"({r.randint(-99, 99)}#)"),
    Sort("Word#", lambda r: f"{r.randint(0, 99)}##"),
    Sort("Double#", lambda r: f"({r.uniform(-9, 9):.2f}##)"),
    Sort("Float#", lambda r: f"{r.uniform(0, 9):.2f}#"),
    Sort("Char#", lambda r: "'q'#"),
]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.declared, self.lines, self.labels = [], ["type Name = String"], 0

    def sort(self, depth=0):
        r = self.random
        choice = r.random()
        if choice < 0.25 and self.declared:
            return r.choice(self.declared[:12])
        if choice < 0.87 or depth:
            return r.choice(_BASIC)
        a, b = self.sort(1), self.sort(1)
        return r.choice(
            [
                Sort(f"(Maybe {a.name})", lambda r: r.choice(["Nothing", f"(Just {a.make(r)})"])),
                Sort(f"[{a.name}]", lambda r: f"[{', '.join(a.make(r) for _ in range(r.randint(0, 2)))}]"),
                Sort(f"({a.name}, {b.name})", lambda r: f"({a.make(r)}, {b.make(r)})"),
                Sort(
                    f"(Either {a.name} {b.name})",
                    lambda r: r.choice([f"(Left {a.make(r)})", f"(Right {b.make(r)})"]),
                ),
            ]
        )

    def field(self):
        if self.random.random() < 0.05:
            return "", self.random.choice(_UNBOXED)
        return self.random.choice(_MARKS), self.sort()

    def record(self, types):
        self.labels += len(types)
        # Not in the order of the alphabet, which is that of an interface file's selectors.
        names = [f"{self.random.choice('abcxyz')}{self.labels - n}" for n in range(len(types))]
        return "{" + ", ".join(f"{name} :: {type}" for name, type in zip(names, types)) + "}"

    def constructor(self, name, fields, result=None):
        """Its declaration, in GADT syntax if there is a `result`, and its name as a function."""
        r, types = self.random, [mark + sort.name for mark, sort in fields]
        is_record = types and r.random() < 0.6
        if result:
            return " -> ".join([*([self.record(types)] if is_record else types), result]), name
        if is_record:
            return f"{name} {self.record(types)}", name
        if len(types) == 2 and r.random() < 0.6:
            operator = r.choice(
                [f"`{name}`", ":" + "".join("+*<>^%&|~?!/"[int(c, 12)] for c in name[1:].replace("x", "a"))]
            )
            self.lines += [f"infixr {r.randint(2, 8)} {operator}"] * r.randint(0, 1)
            return f"{types[0]} {operator} {types[1]}", name if "`" in operator else f"({operator})"
        return " ".join([name, *types]), name

    def declare(self, number):
        r, name = self.random, f"T{number}"
        form = r.choice(
            ["product"] * 5 + ["sum"] * 3 + ["newtype"] * 2 + ["existential", "gadt", "polymorphic"]
        )
        count = r.randint(2, 4) if form in ("sum", "gadt") else 1
        most = 3 if number < 12 or count > 1 else 7
        shapes = [[self.field() for _ in range(r.randint(int(count == 1), most))] for _ in range(count)]
        parameter, applied = self.sort(1), name
        if form == "existential":  # Nothing records which type it was, so that must not matter.
            parameter = r.choice(_BASIC[:14])
        if form == "newtype":
            shapes = [[("", parameter)]]
        elif form in ("existential", "polymorphic"):
            variable = Sort("a", lambda r: f"({parameter.make(r)} :: {parameter.name})")
            shapes[0].insert(r.randint(0, len(shapes[0])), (r.choice(["", "!"]), variable))
        results = f"{name} Int" if form == "gadt" else None
        made = [self.constructor(f"C{number}x{n}", fields, results) for n, fields in enumerate(shapes)]
        body = " | ".join(text for text, _ in made)
        if form == "gadt":
            signatures = "".join(f"\n  {each} :: {text}" for text, each in made)
            self.lines += [f"data {name} a where{signatures}", f"deriving instance Show ({name} a)"]
            applied = f"({name} Int)"
        elif form == "existential":
            self.lines += [f"data {name} = forall a. Show a => {body}", f"deriving instance Show {name}"]
        elif form == "polymorphic":
            self.lines.append(f"data {name} a = {body} deriving Show")
            applied = f"({name} {parameter.name})"
        else:
            self.lines.append(f"{'newtype' if form == 'newtype' else 'data'} {name} = {body} deriving Show")

        def make(r):
            index = r.randrange(count)
            return f"({' '.join([made[index][1], *(sort.make(r) for _, sort in shapes[index])])})"

        self.declared.append(Sort(applied, make))


def program(seed, types):
    """The heap records no type for a value itself, so each is held in a field."""
    generator = Generator(seed)
    values = []
    for number in range(types):
        generator.declare(number)
        sort = generator.declared[-1]
        generator.lines.append(f"data H{number} = H{number} {sort.name} deriving Show")
        values += [f"  keep (H{number} {sort.make(generator.random)})" for _ in range(2)]
    return {
        "Types.hs": _HEADER + "\n".join(generator.lines) + "\n",
        "Main.hs": _MAIN.replace("VALUES", "\n".join(values)),
    }
