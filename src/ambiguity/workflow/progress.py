"""What `ambiguity run` prints in place of Snakemake's log: a line a job, then how it ended."""

import ast
import atexit
import json
import logging
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from snakemake.cli import get_argument_parser
from snakemake.logging import DefaultFormatter
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from ambiguity.checks import INTERRUPTED
from ambiguity.workflow import paths

RULES_WITH_JOBS: set[str] = set()  # unlike targets; the Snakefile fills this in
MOST_CAUSES = 10
FAILURES = (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR)
# Snakemake's several ways of saying that a job failed, which `close` says once.
ECHOES = re.compile(
    "returned non-zero exit status|died with <Signals|Exiting because a job|At least one job did"
)

LAST_LINES = 20
# A text as Python's `repr` writes it.
QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
SPEC_KEYS = {
    "code": "its code",
    "job": "its code",
    "factory_code": "the model's code",
    "fingerprint": "its files",
}
REASONS = {  # by how Snakemake begins them, the most telling first
    "Forced": "forced",
    "Incomplete output": "it was interrupted",
    "Missing output": "no result yet",
    "Set of input": "inputs were added or removed",
    "Code has changed": "its command changed",
    "Software environment": "its environment changed",
    "Updated input": "an input is newer",
    "Input files updated": "an input will change",
}


@dataclass
class Job:
    name: str
    started: float
    cause: str = ""


class Progress(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = False
    has_filter = True
    has_formatter = True
    needs_rulegraph = False

    def __post_init__(self) -> None:
        self.jobs: dict[int, Job] = {}  # those that have started, and not succeeded
        self.done = 0
        self.total = 0
        self.results: Path | None = None  # None for --dag and the like, which run nothing
        self.troubled = False  # by an error outside the jobs
        self.interrupted = False
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self.interrupt)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})  # `run` held it back until now
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")

    def interrupt(self, *_: object) -> None:
        """Ctrl-C reaches the jobs too, and Snakemake may then take them for failed."""
        if not self.total:  # it is still planning, and would end on a traceback
            self.say("\nInterrupted before any job began.")
            os._exit(INTERRUPTED)
        self.interrupted = True
        raise KeyboardInterrupt

    def emit(self, record: Any) -> None:
        event = getattr(record, "event", None)
        words = record.getMessage()
        is_wanted_command = event == LogEvent.SHELLCMD and self.common_settings.printshellcmds
        if self.common_settings.verbose or is_wanted_command:
            self.say(DefaultFormatter().format(record))
        match event:
            case LogEvent.WORKFLOW_STARTED:
                self.results = Path(record.cwd)
            case LogEvent.RUN_INFO if not self.total:
                self.plan(record.stats)
            case LogEvent.JOB_INFO if record.log:  # a target has no log, and is no job to the user
                self.start(record)
            case LogEvent.JOB_FINISHED if record.job_id in self.jobs:
                self.finish(self.jobs.pop(record.job_id), record.created)
            case LogEvent.JOB_ERROR if record.jobid in self.jobs and not self.interrupted:
                self.fail(self.jobs[record.jobid], record)
            case _ if record.levelno >= logging.WARNING:
                if record.levelno > logging.WARNING and not self.jobs:
                    self.troubled = True
                if event not in FAILURES and not ECHOES.search(words):
                    self.say(words)
            case _ if words.startswith(("Nothing to be done", "Creating conda")):
                self.say(words)

    def plan(self, counts: dict[str, int]) -> None:
        rules: Counter[str] = Counter()
        for rule, count in counts.items():
            name = "merge" if rule.startswith("merge_") else rule
            if name in RULES_WITH_JOBS:
                rules[name] += count
        self.total = sum(rules.values())
        listed = ", ".join(f"{count} {rule}" for rule, count in rules.items())
        self.say(f"Jobs to run: {listed}." if rules else "The config has no such study.")

    def start(self, record: Any) -> None:
        name = f"{record.rule_name} {record.wildcards.get('key', '')}".strip()
        if self.common_settings.dryrun:
            print(f"{name}: {reason_to_run(record.reason)}")
        else:
            self.jobs[record.jobid] = Job(name, record.created)

    def finish(self, job: Job, now: float) -> None:
        self.done += 1
        took = timedelta(seconds=round(now - job.started))
        width = len(str(self.total))
        self.say(f"[{self.done:>{width}}/{self.total}] {took}  {paths.shortened(job.name)}")
        if job.name == "merge_score" and paths.SHOWS_ANSWERS in os.environ:
            self.say("`ambiguity predict` works from now on. The report follows.")

    def fail(self, job: Job, record: Any) -> None:
        logs = [Path(self.results or "", log) for log in record.log]  # its own, then the cluster's
        cause = cause_of_failure(logs[0], record.rule_msg)
        job.cause = "\n".join([cause, *(f"Log: {log}" for log in logs)])
        self.say(f"failed: {job.name}")

    def close(self) -> None:
        results = self.results
        self.results = None  # logging closes its handlers again at exit
        if not results or self.common_settings.dryrun:
            return
        if self.interrupted:
            done = f"{self.done} of {self.total} jobs are done"
            self.say(f"\nInterrupted. {done}. The same command runs the rest.")
            atexit.register(os._exit, INTERRUPTED)  # once Snakemake has tidied up; it would give 1
            return
        failed = [job for job in self.jobs.values() if job.cause]
        for job in failed[:MOST_CAUSES]:
            self.say(f"\n{job.name} failed:\n{job.cause}")
        if failed or self.done < self.total:
            self.say(
                f"\n{self.done} of {self.total} jobs are done, and {len(failed)} failed. "
                "The same command runs the rest."
            )
        elif not self.troubled:
            pages = {"all", paths.REPORT, paths.CASES}
            targets = set(get_argument_parser().parse_args().targets) - pages
            goal = results / ("tables" if targets else paths.REPORT)
            answers = results / paths.ANSWERS
            if paths.SHOWS_ANSWERS in os.environ and not targets and answers.exists():
                print(f"\n{answers.read_text('utf-8')}", flush=True)
            if not targets and (results / paths.CASES).exists():
                self.say(f"The single cases, which are confidential: {results / paths.CASES}")
            if goal.exists():
                print(goal, flush=True)

    def say(self, words: str) -> None:
        print(words, file=sys.stderr, flush=True)


def reason_to_run(reason: str) -> str:
    """Snakemake's `reason` lists every file and the whole spec. Name only what differs."""
    if specs := re.search(f"before: {QUOTED} now: {QUOTED}", reason):
        before, now = (json.loads(ast.literal_eval(spec)) for spec in specs.groups())
        changed = dict.fromkeys(SPEC_KEYS.get(key, key) for key in _differing(before, now))
        return f"changed: {', '.join(changed)}"
    return next((words for start, words in REASONS.items() if start in reason), reason)


def _differing(before: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    """The innermost keys whose values differ."""
    for key in before | now:
        old = before.get(key)
        new = now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differing(old, new)
        elif old != new:
            yield key


def cause_of_failure(log: Path, executor_says: str | None) -> str:
    """A job ends on a line that starts with `error:`, on a traceback, or on nothing if killed."""
    text = log.read_text("utf-8", errors="replace").rstrip() if log.is_file() else ""
    if error := re.search("^error: .*", text, re.MULTILINE | re.DOTALL):
        return error[0]
    lines = text.splitlines()[-LAST_LINES:]
    if "Traceback" not in text:
        lines.append(
            executor_says or "It ended with no message: it was killed, or memory or disk ran out."
        )
    return "\n".join(lines)
