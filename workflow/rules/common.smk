# The plan, and how rules look their jobs up in it. A job is a rule and a `key`.

import os
import sys
from functools import cache
from os.path import isabs
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from ambiguity import replacing, storage
from ambiguity.checks import InputError, check_count
from ambiguity.figures.blocks import Captions
from ambiguity.studies import make_plan
from ambiguity.workflow import folder, machine, paths, progress
from ambiguity.workflow.reading import read_config
from ambiguity.workflow.runner import PLACES, run_here

ROOT = Path(workflow.basedir)
ENVIRONMENT = str(ROOT / "envs" / "ambiguity.yaml")
URGENT = 1  # the priority of what leads to a decider

# Snakemake merges config files, so the demo's would leave its keys in every other.
config_file = Path((workflow.overwrite_configfiles or [ROOT / "config" / "config.yaml"])[-1])
limits = {name: limit.value for name, limit in workflow.global_resources.items()}
try:
    folder.check_ours(Path.cwd())
    plan = make_plan(read_config(config_file) | config, config_file)
    jobs_per_gpu = check_count("jobs_per_gpu", limits.get("jobs_per_gpu", machine.JOBS_PER_GPU))
except InputError as error:
    sys.exit(f"error: {error}")
progress.RULES_WITH_JOBS.update(plan.jobs)
for warning in plan.warnings:
    logger.warning(f"warning: {warning}")

gpus = [] if workflow.remote_exec else machine.local_gpus(plan.device)
if workflow.nodes is None and not workflow.remote_exec:  # all jobs share this machine
    if gpus:
        workflow.register_resource("gpu", len(gpus) * jobs_per_gpu)
    if not {"mem", "mem_mb"} & limits.keys():
        workflow.register_resource("mem_mb", machine.usable_memory())

# `python` must be this one, also where its environment is not activated.
os.environ.update(PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
if in_conda:
    shell.prefix(f"set -euo pipefail; export PYTHONPATH={machine.LENT};")


wildcard_constraints:
    key=paths.KEY,


onstart:
    dropped = folder.dropped_tables(plan.tables)
    try:
        machine.check_device(plan.device, gpus, on_cluster=workflow.non_local_exec)
        given = [config_file, *(Path(place) for place in plan.places.values() if isabs(place))]
        folder.check_no_input_is_an_output(Path.cwd(), given, [*all_outputs(), *dropped])
        folder.claim_for_this_run()
    except InputError as error:
        sys.exit(f"error: {error}")
    shared = {
        "device": "cpu" if plan.device == "auto" else plan.device,
        "gpus": [] if workflow.non_local_exec else gpus,
        "jobs_per_gpu": jobs_per_gpu,
        "folder": str(config_file.absolute().parent),
    }
    storage.write_json(PLACES, plan.places | shared)
    folder.tidy(dropped)
    replacing.leave_stand_ins(
        Path(file) for each in workflow.dag.needrun_jobs() for file in each.output
    )
    if in_conda:
        machine.lend_package()


onsuccess:
    replacing.delete_stand_ins()


def job(rule, wildcards):
    return plan.jobs[rule][wildcards.get("key", "")]


def inputs(rule):
    return unpack(lambda wildcards: dict(job(rule, wildcards).inputs))


def spec(rule, function):
    """The settings of the job, which is `module:function` in the package, and a hash of its code."""
    return lambda wildcards: job(rule, wildcards).param(function)


@cache
def megabytes_of(rule):
    return sum(each.megabytes for each in plan.jobs[rule].values())


def share_of_cores(wildcards, rulename):
    cores = None if workflow.non_local_exec or workflow.remote_exec else workflow.cores
    return machine.threads(job(rulename, wildcards).megabytes, megabytes_of(rulename), cores)


def needs(memory=5, minutes=0.05, gpu=False, megabytes=None):
    """Megabytes of memory and minutes for each megabyte of data, and whether a GPU may help."""
    offers_gpu = gpu and bool(gpus or plan.device == "cuda")

    def on_gpu(wildcards, rulename):
        return offers_gpu and job(rulename, wildcards).uses_gpu

    def sized(amount):
        return lambda wildcards, rulename, attempt: amount(
            machine.Cost(memory, minutes, on_gpu(wildcards, rulename)),
            megabytes or job(rulename, wildcards).megabytes,
            attempt,
        )

    wanted = {"mem_mb": sized(machine.Cost.mem_mb), "runtime": sized(machine.Cost.runtime)}
    if offers_gpu:
        wanted["gpu"] = lambda wildcards, rulename: int(on_gpu(wildcards, rulename))
    return wanted


def command(options):
    """Run the job that the spec names. What it prints goes to the terminal and to its log."""
    start = "python -P -m ambiguity.workflow.runner {params.spec:q} --lock work/locks/{log:q}"
    return f"{start} {options} 2>&1 | tee {{log:q}}"


def all_outputs():
    """Every file and folder that a job of this plan writes."""
    for step in workflow.rules:
        for key in plan.jobs.get(step.name, [""]):
            yield from (output.replace("{key}", key) for output in step.output)
