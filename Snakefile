from ambiguity.workflow.runner import PLACES


# Unless --directory names another. A cluster's job may start within the results.
workdir: "." if workflow.remote_exec and PLACES.exists() else "results"


include: "workflow/rules/common.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/sleep.smk"
include: "workflow/rules/uncertainty.smk"
include: "workflow/rules/raters.smk"
include: "workflow/rules/limit.smk"
include: "workflow/rules/layers.smk"
include: "workflow/rules/synthetic.smk"
include: "workflow/rules/claims.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        paths.REPORT,
        paths.CASES,
        plan.table_files([name for names in plan.merges().values() for name in names]),
        plan.exports,
    localrule: True
