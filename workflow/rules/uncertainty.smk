rule uncertainty:
    """Which predictions can I trust?"""
    input:
        plan.targets("uncertainty"),
    localrule: True


rule train:
    """Train a run's model."""
    input:
        inputs("train"),
    output:
        model=paths.MODEL,
        held_out=paths.part("train", "held_out"),
    log:
        "logs/train/{key}.log",
    benchmark:
        "benchmarks/train/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(memory=6, minutes=1, gpu=True),
    params:
        spec=spec("train"),
    shell:
        command(
            "train",
            "--dataset {input.dataset:q} --weights {input.weights:q} "
            "--out {output.model:q} --held_out {output.held_out:q}",
        )


rule sample:
    """Run a model's stochastic passes on a data set."""
    input:
        inputs("sample"),
    output:
        paths.part("sample", "samples"),
    log:
        "logs/sample/{key}.log",
    benchmark:
        "benchmarks/sample/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(minutes=0.5, gpu=True),
    params:
        spec=spec("sample"),
    shell:
        command("sample", "--model {input.model:q} --dataset {input.dataset:q} --out {output:q}")


rule score:
    """Score a run's samples, and calibrate its referral rule."""
    input:
        inputs("score"),
    output:
        predictions=paths.part("score", "predictions"),
        uncertainty=paths.part("score", "uncertainty"),
        rankings=paths.part("score", "rankings"),
        operating_points=paths.part("score", "operating_points"),
        subgroups=paths.part("score", "subgroups"),
        safeguards=paths.SAFEGUARDS,
    log:
        "logs/score/{key}.log",
    benchmark:
        "benchmarks/score/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("score"),
    shell:
        command(
            "score",
            "--samples {input.samples:q} --dataset {input.dataset:q} "
            "--own_dataset {input.own_dataset:q} --own_samples {input.own_samples:q} "
            "--own_folds {input.own_folds:q} "
            "--predictions {output.predictions:q} --uncertainty {output.uncertainty:q} "
            "--rankings {output.rankings:q} --operating_points {output.operating_points:q} "
            "--subgroups {output.subgroups:q} --safeguards {output.safeguards:q}",
        )


rule review:
    """Choose the samples that deserve a look."""
    input:
        inputs("review"),
    output:
        review=paths.part("review", "review"),
        examples=paths.part("review", "examples"),
    log:
        "logs/review/{key}.log",
    benchmark:
        "benchmarks/review/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("review"),
    shell:
        command(
            "review",
            "--predictions {input.predictions:q} --samples {input.samples:q} "
            "--dataset {input.dataset:q} --review {output.review:q} --examples {output.examples:q}",
        )
