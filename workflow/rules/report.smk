report: "../report/workflow.rst"


rule merge:
    """Join the parts of a public table."""
    input:
        inputs("merge"),
    output:
        table=paths.TABLE,
        csv=paths.TABLE_CSV,
    localrule: True
    resources:
        **needs(memory=20),
    shell:
        command("--parts {input.parts:q} --out {output.table:q} --csv {output.csv:q}")


rule gather:
    """Join the parts of a table that only figures read."""
    input:
        inputs("gather"),
    output:
        paths.PRIVATE_TABLE,
    localrule: True
    resources:
        **needs(memory=20),
    shell:
        command("--parts {input.parts:q} --out {output:q}")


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
    localrule: True
    resources:
        **needs(),
    params:
        captions=lambda wildcards: Captions(paths.SECTION.format(key=wildcards.key)),
    shell:
        command("--tables {input.tables:q} --out {output:q}")


rule page:
    """Put the sections on one page."""
    input:
        inputs("page"),
    output:
        page=paths.REPORT,
        figures=directory(paths.FIGURES),
    localrule: True
    resources:
        **needs(),
    shell:
        command("--sections {input.sections:q} --out {output.page:q} --figures {output.figures:q}")
