rule claims:
    """Hold the results against the papers' findings."""
    input:
        inputs("claims"),
    output:
        paths.part("claims", "claims"),
    log:
        "logs/claims/{key}.log",
    benchmark:
        "benchmarks/claims/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("claims", "papers.claims.judging:judge_claims"),
    shell:
        command("--tables {input.tables:q} --out {output:q}")
