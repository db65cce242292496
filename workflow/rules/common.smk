# The plan, and how rules look their jobs up in it. A job is a rule and a `key`.

import os
import sys
from functools import cache
from pathlib import Path

import yaml

from ambiguity import storage
from ambiguity.jobs.runner import PLACES
from ambiguity.plan import machine, paths, resources
from ambiguity.plan.whole import make_plan

ROOT = Path(workflow.basedir)
ENVIRONMENT = str(ROOT / "envs" / "ambiguity.yaml")
ON_CLUSTER = workflow.nodes is not None or workflow.remote_exec

# Snakemake merges config files, so the demo's would leave its keys in every other.
config_file = Path((workflow.overwrite_configfiles or [ROOT / "config" / "config.yaml"])[-1])
if not workflow.overwrite_configfiles:
    config = yaml.safe_load(config_file.read_bytes()) | config
try:
    plan = make_plan(config, config_file)
    if ON_CLUSTER:
        machine.check_cluster_device(plan.config.device)
    gpus = 0 if ON_CLUSTER else machine.local_gpus(plan.config.device)
except ValueError as error:
    sys.exit(f"error: {error}")
for warning in plan.warnings:
    logger.warning(f"warning: {warning}")

limits = {name: limit.value for name, limit in workflow.global_resources.items()}
jobs_per_gpu = limits.get("jobs_per_gpu", machine.JOBS_PER_GPU)
if gpus:
    workflow.register_resource("gpu", gpus * jobs_per_gpu)
if not ON_CLUSTER and not {"mem", "mem_mb"} & limits.keys():
    workflow.register_resource("mem_mb", machine.usable_memory())
places = plan.places | {"gpus": gpus, "jobs_per_gpu": jobs_per_gpu}

# `python` must be this one, also where its environment is not activated.
os.environ.update(PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))


wildcard_constraints:
    key=paths.KEY,


onstart:
    storage.write_json(PLACES, places)


def job(rule, wildcards):
    return plan.jobs[rule][wildcards.get("key", "")]


def inputs(rule):
    return unpack(lambda wildcards: dict(job(rule, wildcards).inputs))


@cache
def megabytes_of(rule):
    return sum(each.megabytes for each in plan.jobs[rule].values())


def share_of_cores(wildcards, rulename):
    cores = None if ON_CLUSTER else workflow.cores
    return resources.threads(job(rulename, wildcards).megabytes, megabytes_of(rulename), cores)


def needs(memory=5, minutes=0.05, gpu=False):
    """Megabytes of memory and minutes for each megabyte of data, and whether a GPU helps."""
    cost = resources.Cost(memory, minutes, gpu and bool(gpus or plan.config.device == "cuda"))

    def sized(amount):
        return lambda wildcards, rulename, attempt: amount(
            job(rulename, wildcards).megabytes, attempt
        )

    return {"mem_mb": sized(cost.mem_mb), "runtime": sized(cost.runtime)} | (
        {"gpu": 1} if cost.on_gpu else {}
    )


def command(options):
    """Run the rule's module. What it prints goes to the terminal and to its log."""
    return f"python -m {{params.module}} {{params.spec:q}} {options} 2>&1 | tee {{log:q}}"


def complete(step):
    """Add what all rules have: the job's spec, a log, a benchmark and the conda environment."""
    name = "{key}" if step.wildcard_names else step.name
    step.log_modifier = step.benchmark_modifier = step.output_modifier
    step.set_params(spec=lambda wildcards: job(step.name, wildcards).spec)
    step.set_params(module=f"ambiguity.jobs.{step.name}")
    step.set_log(f"logs/{step.name}/{name}.log")
    step.benchmark = f"benchmarks/{step.name}/{name}.tsv"
    step.conda_env = ENVIRONMENT


def spec(rule):
    return lambda wildcards: job(rule, wildcards).spec


def threads_of(rule):
    return share_of_cores


def resources_of(rule):
    return needs()
