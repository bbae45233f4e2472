"""Cleaning up after a withdrawn allotment: the back end's own step, then the operator's command."""

import os
import signal
import subprocess
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from tempfile import TemporaryFile

from quartermaster.enforcement.backend import Backend
from quartermaster.enforcement.passes import NO_FAILURE, Pass
from quartermaster.model.delivery.enforcement import Allotment, Setup
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.model.time.text import describe_length, format_time
from quartermaster.model.units import format_amount

# A command that takes longer goes on by itself, and a later pass reads its outcome.
_WAIT_SECONDS = 1
_COMMANDS_AT_ONCE = 16
_OUTPUT_BYTES = 300

# By pool and allotment; each gives its problem, if any. Another server would run them again.
_commands: dict[str, dict[str, Future[str | None]]] = {}


def clean_up(run: Pass, backend: Backend) -> None:
    setup, rows = run.enforced.setup, run.in_phase(Phase.CLEANING, Phase.QUARANTINED)
    running = _commands.setdefault(run.pool.name, {})
    for name in running.keys() - {row.name for row in rows}:
        running.pop(name, None)
    started = []
    for row in filter(run.may_try, rows):
        if row.name in running or row.name in run.actual:
            continue
        if len(running) >= _COMMANDS_AT_ONCE:
            break
        allotment = row.allotment(run.pool, row.held)
        with run.trying(row, phase=Phase.QUARANTINED):
            if not backend.clean_up(allotment, run.now):
                continue
            if setup.clean_up_command:
                running[row.name] = _start(setup, allotment)
                started.append(running[row.name])
            else:
                _cleaned(run, row)
    wait(started, _WAIT_SECONDS)
    for row in rows:
        if (command := running.get(row.name)) and command.done():
            running.pop(row.name, None)
            if problem := command.result():
                run.fail(row, problem, phase=Phase.QUARANTINED)
            else:
                _cleaned(run, row)


def _cleaned(run: Pass, row: TrackedAllotment) -> None:
    if row.phase is Phase.QUARANTINED:
        run.save([(row, {"phase": Phase.RETURNING, **NO_FAILURE})])
    else:
        run.finish(row)


def _start(setup: Setup, allotment: Allotment) -> Future[str | None]:
    outcome: Future[str | None] = Future()

    def run() -> None:
        try:
            outcome.set_result(_run(setup, allotment))
        except (OSError, ValueError) as error:
            outcome.set_result(f"The clean-up command cannot be run: {error}.")

    threading.Thread(target=run, name=f"clean-up {allotment.name}", daemon=True).start()
    return outcome


def _run(setup: Setup, allotment: Allotment) -> str | None:
    with (
        TemporaryFile() as output,
        subprocess.Popen(
            setup.clean_up_command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=_environment(allotment),
            start_new_session=True,
        ) as process,
    ):
        try:
            status = process.wait(setup.clean_up_limit.total_seconds())
        except subprocess.TimeoutExpired:
            # Its children too, which are in the session that it leads.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            limit = describe_length(setup.clean_up_limit)
            return f"The clean-up command was stopped after {limit}."
        output.seek(max(output.seek(0, os.SEEK_END) - _OUTPUT_BYTES, 0))
        tail = output.read(_OUTPUT_BYTES).decode(errors="replace")
    return f"The clean-up command ended with status {status}. {tail}" if status else None


def _environment(allotment: Allotment) -> dict[str, str]:
    values = {
        "ALLOTMENT": allotment.name,
        "POOL": allotment.pool,
        "TENANT": allotment.tenant,
        "IDENTITY": allotment.identity,
        "MEMBERS": ",".join(allotment.members or ()),
        "AGREEMENT": allotment.agreement,
        "PART": allotment.part,
        "START": format_time(allotment.start),
        "END": format_time(allotment.end) if allotment.end else "",
        "AMOUNT": format_amount(allotment.amount),
        "UNITS": allotment.units,
    }
    # The server's own variables can hold the database's password.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("QUARTERMASTER_", "PG"))}
    return inherited | {f"QUARTERMASTER_{name}": value for name, value in values.items()}
