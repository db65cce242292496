report: "../report/workflow.rst"


for source, names in plan.merges().items():
    merge = plan.jobs["merge"][source]

    rule:
        name:
            f"merge_{source}"
        input:
            **merge.inputs,
        output:
            tables=expand(paths.TABLE, key=names),
            twins=expand(paths.TABLE_CSV, key=names),
        log:
            f"logs/merge/{source}.log",
        benchmark:
            f"benchmarks/merge/{source}.tsv"
        priority: URGENT if source == "score" else 0
        localrule: True
        resources:
            **needs(memory=20, megabytes=merge.megabytes),
        params:
            spec=merge.param("workflow.merge:merge"),
        run:
            run_here(params.spec, log[0], parts=input.parts, out=output.tables)


rule figures:
    """Write one section of the report."""
    input:
        inputs("figures"),
    output:
        report(
            directory(paths.SECTION),
            patterns=["{name}.png"],
            category="{key}",
            labels={"figure": "{name}"},
            caption="../report/figure.rst",
        ),
    log:
        "logs/figures/{key}.log",
    benchmark:
        "benchmarks/figures/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("figures", "figures.section:write_figures"),
        captions=lambda wildcards: Captions(paths.SECTION.format(key=wildcards.key)),
    shell:
        command("--tables {input.tables:q} --out {output:q}")


rule page:
    """Write the report, and beside it the confidential page of single cases."""
    input:
        inputs("page"),
    output:
        page=paths.REPORT,
        cases=paths.CASES,
        findings=paths.FINDINGS,
        answers=paths.ANSWERS,
        figures=paths.FIGURES_MARK,
    log:
        "logs/page/page.log",
    benchmark:
        "benchmarks/page/page.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("page", "report.page:write_page"),
    shell:
        command(
            "--sections {input.sections:q} --tables {input.tables:q} --tested {input.tested:q} "
            "--predictions {input.predictions:q} --datasets {input.datasets:q} "
            "--out {output.page:q} --cases {output.cases:q} --findings {output.findings:q} "
            "--answers {output.answers:q} --figures {output.figures:q}",
        )
