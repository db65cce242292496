rule layers:
    """Where do the classes separate? The rule `train` makes the networks."""
    input:
        plan.targets("layers"),
    localrule: True


rule gdv:
    """Measure how far the classes separate in each layer of a network."""
    input:
        inputs("gdv"),
    output:
        paths.part("gdv", "layers"),
    log:
        "logs/gdv/{key}.log",
    benchmark:
        "benchmarks/gdv/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(memory=12, gpu=True),
    params:
        spec=spec("gdv", "layers.separation:measure"),
    shell:
        command("--model {input.model:q} --dataset {input.dataset:q} --out {output:q}")


rule mds:
    """Place each layer's points in a plane."""
    input:
        inputs("mds"),
    output:
        paths.part("mds", "planes"),
    log:
        "logs/mds/{key}.log",
    benchmark:
        "benchmarks/mds/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(memory=12, gpu=True),
    params:
        spec=spec("mds", "layers.planes:place_points"),
    shell:
        command("--model {input.model:q} --dataset {input.dataset:q} --out {output:q}")
