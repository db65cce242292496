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
    input:
        paths.REPORT,
        list(plan.tables),
        plan.exports,
    default_target: True
    localrule: True
