"""The states of a Haskell thread."""

from enum import StrEnum


class Status(StrEnum):
    """The values are those of the JSON and of the Python API."""

    RUNNING = "running"
    RUNNABLE = "runnable"
    MIGRATING = "migrating"
    FINISHED = "finished"
    KILLED = "killed"
    SLEEPING = "sleeping"
    MVAR = "blocked on an MVar"
    MVAR_READ = "blocked reading an MVar"
    BLACK_HOLE = "blocked on a black hole"
    INPUT = "blocked on input"
    OUTPUT = "blocked on output"
    IO = "blocked on I/O"
    STM = "blocked in STM"
    THROW_TO = "blocked in throwTo"
    FOREIGN_CALL = "in a foreign call"
    UNKNOWN = "in an unknown state"


# By the runtime's names for the values of `why_blocked`.
STATUSES = {
    "BlockedOnMVar": Status.MVAR,
    "BlockedOnMVarRead": Status.MVAR_READ,
    "BlockedOnBlackHole": Status.BLACK_HOLE,
    "BlockedOnRead": Status.INPUT,
    "BlockedOnWrite": Status.OUTPUT,
    "BlockedOnDelay": Status.SLEEPING,
    "BlockedOnSTM": Status.STM,
    "BlockedOnDoProc": Status.IO,
    "BlockedOnIOCompletion": Status.IO,
    "BlockedOnCCall": Status.FOREIGN_CALL,
    "BlockedOnCCall_Interruptible": Status.FOREIGN_CALL,
    "BlockedOnMsgThrowTo": Status.THROW_TO,
    "ThreadMigrating": Status.MIGRATING,
    "NotBlocked": Status.RUNNABLE,
}
