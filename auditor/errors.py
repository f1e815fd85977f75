"""The errors that callers can tell apart, and the exit codes."""

import errno
from enum import IntEnum


class ExitCode(IntEnum):
    PASS = 0
    FAIL = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    NOT_VERIFIED = 4
    INTERNAL_ERROR = 5


VERDICT_EXIT_CODES = {"pass": ExitCode.PASS, "fail": ExitCode.FAIL, "undecided": ExitCode.UNDECIDED}


class AuditorError(Exception):
    """Base of every error that auditor raises on purpose."""

    exit_code = ExitCode.INTERNAL_ERROR


class InputError(AuditorError):
    """Something that the user gave is wrong. The message names the file, the place and the fix."""

    exit_code = ExitCode.BAD_INPUT


class VerificationError(AuditorError):
    """A signature, a digest or the weights do not match."""

    exit_code = ExitCode.NOT_VERIFIED


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
