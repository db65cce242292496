workdir: "results"  # unless --directory names another


include: "workflow/rules/common.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/sleep.smk"
include: "workflow/rules/uncertainty.smk"
include: "workflow/rules/limit.smk"
include: "workflow/rules/layers.smk"
include: "workflow/rules/synthetic.smk"
include: "workflow/rules/claims.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        paths.REPORT,
        list(plan.tables),
        plan.exports,
    localrule: True


for step in workflow.rules:
    if step.log:
        step.set_params(module=f"ambiguity.jobs.{step.name}")
    elif step.shellcmd:
        complete(step)
