"""Runs commands in forked processes that are killed, fail, or belong to another account.

It is a program of its own, which reads jobs and writes exit codes as lines of JSON. So the imports
are paid for once, and no thread of the test run is forked.
"""

import errno
import io
import json
import os
import signal
import sys
import time
from pathlib import Path

from click.testing import CliRunner

from auditor.cli import main
from auditor.signoff import sign

KILLED = -signal.SIGKILL
_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.link"}


def _at_each_change(folder, act):
    """Call `act` before anything in the folder is made, written, moved or deleted."""

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        # A name without a folder is one that rmtree deletes.
        place = os.path.join(folder, str(arguments[0])) if writes or event in _CHANGES else ""  # noqa: PTH118
        if place.startswith(folder) or event == "fcntl.flock":
            act(event)

    def profile(frame, event, function):
        owner = getattr(function, "__self__", None)
        if event == "c_call" and isinstance(owner, io.BufferedWriter):  # noqa: SIM102
            if function.__name__ == "write" and str(owner.name).startswith(folder):
                act("write")

    def watch_writes(event, arguments):
        if event == "open" and str(arguments[0]).startswith(folder):
            sys.setprofile(profile if arguments[2] & os.O_WRONLY else None)

    sys.addaudithook(hook)
    sys.addaudithook(watch_writes)


def _child(command, folder="", step=None, fault="kill", uid=None, dawdle=0):
    if uid is not None:
        os.environ |= {"HOME": f"{folder}.{uid}", "TMPDIR": f"{folder}.{uid}"}
        os.umask(0o077)
        if os.geteuid() == 0:
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
    steps = iter(range(10**6))

    def act(event):
        if fault == "full" and event not in {"open", "write", "os.mkdir", "os.rename"}:
            return
        if next(steps) == step:
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if step is not None:
        _at_each_change(folder, act)
    add_entry = sign.add_entry
    sign.add_entry = lambda *given: (time.sleep(dawdle), add_entry(*given))
    result = CliRunner().invoke(main, command)
    if result.exit_code and fault == "kill":
        print(result.output, file=sys.stderr, flush=True)
    return result.exit_code


def _start(job):
    if not (pid := os.fork()):
        code = 70
        try:
            code = _child(**job)
        finally:
            os._exit(code)
    return pid


if __name__ == "__main__":
    # One real signature loads all that signing needs, which another account may not read.
    warm_up, draft = json.loads(sys.argv[1])
    for command in warm_up:
        assert CliRunner().invoke(main, command).exit_code == 0
    reports = {name: Path(draft, name).read_bytes() for name in sign.layout.REPORTS}
    sign.render_reports = lambda *_, **__: (dict(reports), [])
    for line in sys.stdin:
        started = [_start(job) for job in json.loads(line)]
        codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in started]
        print(json.dumps(codes), flush=True)
