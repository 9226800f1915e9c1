"""The debugger-independent core of ghc-inspect. Scripts start from `ghc_common.program.Program`."""

__version__ = "0.1.0"
