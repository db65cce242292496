rule synthetic:
    """Do classifiers reach the limit, where it is known?"""
    input:
        plan.targets("synthetic"),
    localrule: True


rule gaussian:
    """Classify two normal classes at each distance."""
    output:
        paths.part("gaussian", "gaussian"),
    log:
        "logs/gaussian/{key}.log",
    benchmark:
        "benchmarks/gaussian/{key}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("gaussian", "papers.jobs:gaussian"),
    shell:
        command("--out {output:q}")


rule transforms:
    """Classify two normal classes after each transform."""
    output:
        paths.part("transforms", "transforms"),
    log:
        "logs/transforms/{key}.log",
    benchmark:
        "benchmarks/transforms/{key}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("transforms", "papers.jobs:transforms"),
    shell:
        command("--out {output:q}")


rule dsc:
    """Run every repeat of one cell of a DSC grid."""
    output:
        paths.part("dsc", "dsc"),
    log:
        "logs/dsc/{key}.log",
    benchmark:
        "benchmarks/dsc/{key}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs(gpu=True),
    params:
        spec=spec("dsc", "papers.jobs:dsc"),
    shell:
        command("--out {output:q}")
