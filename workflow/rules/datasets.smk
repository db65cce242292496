rule fetch:
    """Download a public data set. Compute nodes may have no network."""
    input:
        inputs("fetch"),
    output:
        paths.FETCHED,
    localrule: True
    resources:
        **needs(),
    shell:
        command("--out {output:q}")


rule weights:
    """Download or copy a network's weights."""
    input:
        inputs("weights"),
    output:
        paths.WEIGHTS,
    localrule: True
    resources:
        **needs(),
    shell:
        command("--out {output:q}")


rule prepare:
    """Read a source into an Arrow data set with its splits."""
    input:
        inputs("prepare"),
    output:
        dataset=paths.DATASET,
        datasets=paths.part("prepare", "datasets"),
        notes=paths.part("prepare", "notes"),
    threads: share_of_cores
    resources:
        **needs(minutes=0.2),
    shell:
        command(
            "--parts {input.parts:q} --out {output.dataset:q} "
            "--datasets {output.datasets:q} --notes {output.notes:q}"
        )


rule embed:
    """Turn images into a backbone's embeddings."""
    input:
        inputs("embed"),
    output:
        paths.EMBEDDED,
    threads: share_of_cores
    resources:
        **needs(memory=1, minutes=0.5, gpu=True),
    shell:
        command("--dataset {input.dataset:q} --weights {input.weights:q} --out {output:q}")
