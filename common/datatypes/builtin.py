"""The declarations of common library types, so that records of them need no interface file of a library's.

A declaration without constructors is of a type that is never unpacked. `a` is the type of a container's
elements and `k` that of its keys, as the printers call them.
"""

from __future__ import annotations

from functools import cache

from .declarations import DataCon, Declaration, DeclaredField, Kind, parse_declaration
from .syntax import LIST, Type

# By package and module, with `Internal` and `Type` left out of the module's name. `@` is UNPACK.
_DECLARATIONS = {
    ("base", "GHC.Types"): """
        data Int = I# Int#; data Word = W# Word#; data Char = C# Char#; data Double = D# Double#
        data Float = F# Float#; data Bool = False | True; data Ordering = LT | EQ | GT; data IO a
        data [] a = [] | a : [a]""",
    ("base", "GHC.Tuple GHC.Tuple.Prim"): "data () = (); data Unit = ()",
    ("base", "GHC.Int"): """
        data Int8 = I8# Int8#; data Int16 = I16# Int16#; data Int32 = I32# Int32#
        data Int64 = I64# Int64#""",
    ("base", "GHC.Word"): """
        data Word8 = W8# Word8#; data Word16 = W16# Word16#; data Word32 = W32# Word32#
        data Word64 = W64# Word64#""",
    ("base", "GHC.Base"): "type String = [Char]; data NonEmpty a = a :| [a]",
    ("base", "GHC.IO"): "type FilePath = [Char]",
    ("base", "GHC.Maybe"): "data Maybe a = Nothing | Just a",
    ("base", "Data.Either GHC.Data.Either"): "data Either a b = Left a | Right b",
    ("base", "GHC.Num.Integer GHC.Bignum.Integer"): "data Integer = IS Int# | IP ByteArray# | IN ByteArray#",
    ("base", "GHC.Num.Natural GHC.Bignum.Natural"): "data Natural = NS Word# | NB ByteArray#",
    ("base", "GHC.Real"): "data Ratio a = !a :% !a; type Rational = Ratio Integer",
    ("base", "GHC.Ptr"): "data Ptr a = Ptr Addr#; data FunPtr a = FunPtr Addr#",
    ("base", "GHC.STRef"): "data STRef s a = STRef (MutVar# s a)",
    ("base", "GHC.IORef"): "newtype IORef a = _ (STRef s a)",
    ("base", "GHC.MVar"): "data MVar a = MVar (MVar# s a)",
    ("base", "GHC.Conc.Sync GHC.STM"): """
        data TVar a = TVar (TVar# s a); data ThreadId = ThreadId ThreadId#; data STM a""",
    ("base", "GHC.Arr"): "data Array i a = Array !i !i @Int (Array# a)",
    ("base", "GHC.Prim"): """
        data MutVar# s a; data MVar# s a; data TVar# s a; data Array# a; data SmallArray# a""",
    ("base", "Data.Functor.Identity GHC.Data.Functor.Identity"): "newtype Identity a = Identity a",
    ("base", "Data.Functor.Const GHC.Data.Functor.Const"): "newtype Const a b = Const a",
    ("base", "Data.Ord GHC.Data.Ord"): "newtype Down a = Down a",
    ("base", "Data.Proxy GHC.Data.Proxy"): "data Proxy t = Proxy",
    ("base", "Data.Semigroup GHC.Data.Semigroup"): """
        newtype Sum a = Sum {getSum :: a}; newtype Product a = Product {getProduct :: a}
        newtype Any = Any {getAny :: Bool}; newtype All = All {getAll :: Bool}""",
    ("base", "Data.Fixed"): "newtype Fixed r = _ Integer",
    ("base", "Control.Concurrent.Chan"): "data Chan a = Chan @(MVar s) @(MVar s)",
    ("base", "Foreign.C.Types GHC.Foreign.C.Types"): """
        newtype CInt = _ Int32; newtype CUInt = _ Word32; newtype CShort = _ Int16; newtype CUShort = _ Word16
        newtype CLLong = _ Int64; newtype CULLong = _ Word64; newtype CUChar = _ Word8; newtype CSize = _ Word
        newtype CDouble = _ Double; newtype CFloat = _ Float""",
    ("base", "System.Posix.Types GHC.System.Posix.Types"): "newtype Fd = _ CInt",
    ("base", "GHC.Stack.Types"): "data SrcLoc = SrcLoc {srcLocPackage :: String, srcLocModule :: String, "
    "srcLocFile :: String, srcLocStartLine :: Int, srcLocStartCol :: Int, srcLocEndLine :: Int, "
    "srcLocEndCol :: Int}; data CallStack",
    ("base", "GHC.Exception.Backtrace"): "data Backtraces = Backtraces {btrCostCentre :: a, "
    "btrHasCallStack :: b, btrExecutionStack :: c, btrIpe :: d}",
    ("base", "GHC.Exception"): "data WhileHandling = WhileHandling e; data SomeException",
    ("base", "GHC.Exception.Context"): "data ExceptionContext = ExceptionContext annotations",
    ("base", "GHC.IO.Handle.Types"): "data Handle",
    ("text", "Data.Text"): "data Text = Text ByteArray# @Int @Int",
    ("text", "Data.Text.Lazy"): "data Text",
    ("bytestring", "Data.ByteString"): "data ByteString = BS Addr# contents @Int",
    ("bytestring", "Data.ByteString.Lazy"): "data ByteString",
    ("bytestring", "Data.ByteString.Short"): "data ShortByteString = SBS ByteArray#",
    ("containers", "Data.Map"): "data Map k a",
    ("containers", "Data.Set"): "data Set a",
    ("containers", "Data.IntMap"): "data IntMap a",
    ("containers", "Data.IntSet"): "data IntSet",
    ("containers", "Data.Sequence"): "data Seq a",
    ("unordered-containers", "Data.HashMap Data.HashMap.Base"): "data HashMap k a",
    ("unordered-containers", "Data.HashSet Data.HashSet.Base"): "data HashSet a",
    ("array", "Data.Array.Base"): "data UArray i a = UArray !i !i @Int ByteArray#",
    ("vector", "Data.Vector"): "data Vector a = Vector @Int @Int (Array# a)",
    ("vector", "Data.Vector.Primitive"): "data Vector a = Vector @Int @Int ByteArray#",
    ("vector", "Data.Vector.Storable"): "data Vector a = Vector @Int Addr# contents",
    ("vector", "Data.Vector.Unboxed.Base"): "data Vector a = Vector @Int @Int ByteArray#",
    ("time", "Data.Time.Calendar.Days"): "newtype Day = _ Integer",
    ("time", "Data.Time.Clock.DiffTime"): "newtype DiffTime = _ Integer",
    ("time", "Data.Time.Clock.NominalDiffTime"): "newtype NominalDiffTime = _ Integer",
    ("time", "Data.Time.Clock.POSIXTime"): "type POSIXTime = Data.Time.Clock.NominalDiffTime.NominalDiffTime",
    ("time", "Data.Time.Clock.UTCTime"): "data UTCTime = UTCTime {utctDay :: Data.Time.Calendar.Days.Day, "
    "utctDayTime :: Data.Time.Clock.DiffTime.DiffTime}",
    ("uuid-types", "Data.UUID.Types"): "data UUID = UUID @Word64 @Word64",
    ("scientific", "Data.Scientific"): "data Scientific = Scientific !Integer @Int",
    ("aeson", "Data.Aeson.Types"): "data Value",
    ("aeson", "Data.Aeson.Key"): "newtype Key = _ Text",
    ("aeson", "Data.Aeson.KeyMap"): "data KeyMap a",
    ("stm", "Control.Concurrent.STM.TQueue"): "data TQueue a = TQueue @(TVar [a]) @(TVar [a])",
    ("stm", "Control.Concurrent.STM.TBQueue"): "data TBQueue a",
    ("async", "Control.Concurrent.Async"): "data Async a = Async @ThreadId wait",
}
_UTC_TIME = "Data.Time.Clock.Internal.UTCTime"
_TYPE_OF = {
    "Just": "Maybe",
    "Left": "Either",
    "Right": "Either",
    **{name: name for name in ("SrcLoc", "Backtraces", "WhileHandling", "ExceptionContext", "UTCTime")},
}
# A bare name, as provenance gives it, is taken for a library's only where that is checked or can do no harm.
_BY_NAME_ALONE = ("base", "text", "bytestring", "containers")
# Programs have their own types of these names.
_COMMON_NAMES = ("Sum", "Product", "Any", "All", "Down", "Const", "Identity", "Fixed")


@cache
def _by_name() -> dict[str, list[tuple[str, list[str], str]]]:
    found: dict[str, list[tuple[str, list[str], str]]] = {}
    for (package, modules), text in _DECLARATIONS.items():
        for each in text.strip().replace("\n", ";").split(";"):
            found.setdefault(each.split()[1], []).append((package, modules.split(), each.strip()))
    return found


def plain_module(module: str) -> str:
    return ".".join(part for part in module.split(".") if part not in ("Internal", "Type"))


@cache
def builtin(name: str, module: str) -> Declaration | None:
    if name.startswith("(,"):
        variables = tuple(Type(f"t{number}") for number in range(len(name) - 1))
        head = Type(name, variables, "GHC.Tuple", "base")
        fields = tuple(DeclaredField(each, unpacked=False) for each in variables)
        return Declaration(Kind.DATA, head, (DataCon(name, fields, head, dictionaries=0, tag=0),))
    for package, modules, text in _by_name().get(name, ()):
        is_alone = not module and package in _BY_NAME_ALONE and name not in _COMMON_NAMES
        if plain_module(module) in modules or is_alone or name == LIST:
            return _declared(text, package, modules[0])
    return None


def is_common(constructor: str, module: str) -> bool:
    """Whether it is too common to look up, and has boxed fields alone."""
    is_listed = constructor in _TYPE_OF or constructor.startswith("(,")
    return is_listed and (module.startswith("GHC.") or module in ("Data.Either", _UTC_TIME))


@cache
def common_constructor(name: str, module: str) -> DataCon | None:
    declaration = builtin(_TYPE_OF.get(name, name), module)
    return declaration and next(each for each in declaration.constructors if each.name == name)


def old_byte_string() -> Declaration:
    """Before bytestring 0.11."""
    return _declared("data ByteString = PS Addr# contents @Int @Int", "bytestring", "Data.ByteString")


def _declared(text: str, package: str, module: str) -> Declaration:
    declaration = parse_declaration(text.replace("@", "{-# UNPACK #-}"), "", {":": 5, ":|": 5, ":%": 7})
    assert declaration
    head = Type(declaration.head.name, declaration.head.arguments, module, package)
    constructors = tuple(each._replace(result=head) for each in declaration.constructors)
    return Declaration(declaration.kind, head, constructors)
