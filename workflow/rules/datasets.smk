from ambiguity.datasets.plan import DESCRIPTIONS


rule fetch:
    """Download a public data set. Compute nodes may have no network."""
    input:
        inputs("fetch"),
    output:
        paths.FETCHED,
    log:
        "logs/fetch/{key}.log",
    benchmark:
        "benchmarks/fetch/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("fetch", "datasets.prepare:fetch"),
    shell:
        command("--out {output:q}")


rule weights:
    """Download or copy a network's weights."""
    input:
        inputs("weights"),
    output:
        paths.WEIGHTS,
    log:
        "logs/weights/{key}.log",
    benchmark:
        "benchmarks/weights/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("weights", "models.weights:fetch_weights"),
    shell:
        command("--out {output:q}")


rule prepare:
    """Read a source into an Arrow data set with its splits."""
    input:
        inputs("prepare"),
    output:
        dataset=paths.DATASET,
        tables=[paths.part("prepare", name) for name in DESCRIPTIONS],
    log:
        "logs/prepare/{key}.log",
    benchmark:
        "benchmarks/prepare/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(minutes=0.2),
    params:
        spec=spec("prepare", "datasets.prepare:prepare"),
    shell:
        command(
            "--parts {input.parts:q} --weights {input.weights:q} --like {input.like:q} "
            "--out {output.dataset:q} --tables {output.tables:q}",
        )


rule embed:
    """Turn images or texts into a backbone's embeddings."""
    input:
        inputs("embed"),
    output:
        dataset=paths.EMBEDDED,
        tables=[paths.part("embed", name) for name in DESCRIPTIONS],
    log:
        "logs/embed/{key}.log",
    benchmark:
        "benchmarks/embed/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(memory=1, minutes=0.5, gpu=True),
    params:
        spec=spec("embed", "models.embedding_job:embed"),
    shell:
        command(
            "--dataset {input.dataset:q} --weights {input.weights:q} "
            "--out {output.dataset:q} --tables {output.tables:q}"
        )
