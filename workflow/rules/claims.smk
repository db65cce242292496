rule claims:
    """Hold the results against the papers' findings."""
    input:
        inputs("claims"),
    output:
        paths.part("claims", "claims"),
    localrule: True
    resources:
        **needs(),
    shell:
        command("--tables {input.tables:q} --out {output:q}")
