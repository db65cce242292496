"""The plan, and how rules look their jobs up in it. A job is a rule and a `key`."""

import os
import sys
from pathlib import Path

import yaml

from ambiguity import storage
from ambiguity.jobs.runner import PLACES
from ambiguity.plan import paths, resources
from ambiguity.plan.whole import make_plan

ROOT = Path(workflow.basedir)
ENVIRONMENT = str(ROOT / "envs" / "ambiguity.yaml")

# Snakemake merges config files, so the demo's would leave its keys in every other.
config_file = Path((workflow.overwrite_configfiles or [ROOT / "config" / "config.yaml"])[-1])
if not workflow.overwrite_configfiles:
    config = yaml.safe_load(config_file.read_bytes()) | config
try:
    plan = make_plan(config, config_file)
except ValueError as error:
    sys.exit(f"error: {error}")
for warning in plan.warnings:
    logger.warning(f"warning: {warning}")

# `python` must be this one, also where its environment is not activated.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


wildcard_constraints:
    key=paths.KEY,


onstart:
    storage.write_json(PLACES, plan.places)


def job(rule, wildcards):
    return plan.jobs[rule][wildcards.get("key", "")]


def inputs(rule):
    return unpack(lambda wildcards: dict(job(rule, wildcards).inputs))


def spec(rule):
    return lambda wildcards: job(rule, wildcards).spec


def threads_of(rule):
    return lambda wildcards: resources.threads(rule, job(rule, wildcards).megabytes)


def resources_of(rule):
    return {
        "mem_mb": lambda wildcards, attempt: attempt * resources.memory(rule, job(rule, wildcards).megabytes),
        "runtime": lambda wildcards, attempt: attempt * resources.minutes(rule, job(rule, wildcards).megabytes),
    }


def command(options):
    """Run the rule's module. What it prints goes to the terminal and to its log."""
    return "python -m ambiguity.jobs.{rule} {params.spec:q} " + options + " 2>&1 | tee {log:q}"
