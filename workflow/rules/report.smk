rule merge:
    """Join the parts of a public table."""
    input:
        inputs("merge"),
    output:
        table=paths.TABLE,
        csv=paths.TABLE_CSV,
    log:
        "logs/merge/{key}.log",
    benchmark:
        "benchmarks/merge/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: threads_of("merge")
    resources:
        **resources_of("merge"),
    params:
        spec=spec("merge"),
    shell:
        command(
            "--parts {input.parts:q} --out {output.table:q} --csv {output.csv:q}"
        )


rule gather:
    """Join the parts of a table that only figures read."""
    input:
        inputs("gather"),
    output:
        paths.PRIVATE_TABLE,
    log:
        "logs/gather/{key}.log",
    benchmark:
        "benchmarks/gather/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: threads_of("gather")
    resources:
        **resources_of("gather"),
    params:
        spec=spec("gather"),
    shell:
        command(
            "--parts {input.parts:q} --out {output:q}"
        )


rule figures:
    """Write one section of the report."""
    input:
        inputs("figures"),
    output:
        directory(paths.SECTION),
    log:
        "logs/figures/{key}.log",
    benchmark:
        "benchmarks/figures/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: threads_of("figures")
    resources:
        **resources_of("figures"),
    params:
        spec=spec("figures"),
    shell:
        command(
            "--tables {input.tables:q} --out {output:q}"
        )


rule page:
    """Put the sections on one page."""
    input:
        inputs("page"),
    output:
        page=paths.REPORT,
        figures=directory(paths.FIGURES),
    log:
        "logs/page/page.log",
    benchmark:
        "benchmarks/page/page.tsv"
    conda:
        ENVIRONMENT
    threads: threads_of("page")
    resources:
        **resources_of("page"),
    params:
        spec=spec("page"),
    shell:
        command(
            "--sections {input.sections:q} --out {output.page:q} --figures {output.figures:q}"
        )
