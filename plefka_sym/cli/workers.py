"""The options that spread a job over cores or a cluster, and that let it resume."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import click

from plefka_sym.cli.options import stack
from plefka_sym.errors import InputError, PlefkaError

_SCHEDULER = "plefka_sym.scheduler"
_PATIENCE = 10  # Seconds for a scheduler to answer.


def _keep_address(ctx: click.Context, param: click.Parameter, address: str | None) -> None:
    ctx.meta[_SCHEDULER] = address


worker_options = stack(
    click.option(
        "--jobs",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Use N cores. The default is all of them, once a job repays it.",
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        expose_value=False,
        callback=_keep_address,
        help="Use the Dask cluster at this address, such as tcp://head:8786.",
    ),
)
"""Gives the command ``jobs``. :func:`workers` finds ``--scheduler`` in the command's context."""

checkpoint_option = click.option(
    "--checkpoint",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Keep finished work in this folder, and resume from it.",
)


@contextmanager
def workers(jobs: int | None, *, is_large: bool) -> Iterator[Executor | None]:
    """Yield the executor that the options ask for, or None to work in this thread.

    On one machine threads serve, as the batches spend their time in NumPy and share their data.
    """
    context = click.get_current_context(silent=True)
    if context and (address := context.meta.get(_SCHEDULER)) is not None:
        if jobs:
            raise InputError("give either --jobs or --scheduler; a cluster has its own workers")
        with _cluster(address) as executor:
            yield executor
    elif (jobs := jobs or (_cores() if is_large else 1)) == 1:
        yield None
    else:
        pool = ThreadPoolExecutor(jobs)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _cores() -> int:
    """Count the cores that this process may use, which a batch system may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'plefka-sym[dask]'") from None
    if not address.rpartition(":")[2].isdigit():
        raise InputError(f"the scheduler {address!r} has no port; write it as tcp://HOST:PORT")
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # It logs tracebacks.
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error!s:.100}") from None
    with client:
        _check_versions(client)
        try:
            yield client.get_executor()
        except KilledWorker:
            raise PlefkaError("a batch kept killing its workers; they may lack memory") from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise PlefkaError(f"the scheduler at {address} went away, or dropped the job") from None


def _check_versions(client: Any) -> None:
    """Refuse a cluster that would compute with other code than ours, or with none."""
    from importlib.metadata import version

    from plefka_sym.files.checkpoints import code_version

    found = client.run(version, "plefka-sym", on_error="return")
    if not found:
        click.echo("The cluster has no workers yet; waiting for one.", err=True)
    try:
        found["the scheduler"] = client.run_on_scheduler(version, "plefka-sym")
    except ImportError as error:
        found["the scheduler"] = error
    for who, theirs in found.items():
        if theirs != (ours := version("plefka-sym")):
            has = f"plefka-sym {theirs}" if isinstance(theirs, str) else "no plefka-sym"
            raise InputError(f"{who} has {has}; install version {ours} throughout the cluster")
    # Its results would be sealed into a checkpoint as ours.
    for who, theirs in client.run(code_version).items():
        if theirs != code_version():
            raise InputError(
                f"{who} has the source {theirs}, and this machine has {code_version()}; "
                "install the same copy throughout the cluster, and restart its workers"
            )
