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
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            **needs(memory=20, megabytes=merge.megabytes),
        params:
            spec=merge.spec,
        shell:
            command("merge", "--parts {input.parts:q} --out {output.tables:q}")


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
        spec=spec("figures"),
        captions=lambda wildcards: Captions(paths.SECTION.format(key=wildcards.key)),
    shell:
        command("figures", "--tables {input.tables:q} --out {output:q}")


rule excerpts:
    """Cut out the EEG that the report's review list shows."""
    input:
        inputs("excerpts"),
    output:
        paths.part("excerpts", "excerpts"),
    log:
        "logs/excerpts/{key}.log",
    benchmark:
        "benchmarks/excerpts/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(memory=1000),
    params:
        spec=spec("excerpts"),
    shell:
        command("excerpts", "--review {input.review:q} --nights {input.nights:q} --out {output:q}")


rule page:
    """Answer the reader's questions, and put the evidence and the sections on one page."""
    input:
        inputs("page"),
    output:
        page=paths.REPORT,
        findings=paths.FINDINGS,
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
        spec=spec("page"),
    shell:
        command(
            "page",
            "--sections {input.sections:q} --tables {input.tables:q} "
            "--predictions {input.predictions:q} --datasets {input.datasets:q} "
            "--out {output.page:q} --findings {output.findings:q} --figures {output.figures:q}",
        )
