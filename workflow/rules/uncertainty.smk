from ambiguity.decisions.plan import TABLES, TABLES_OF_A_RULE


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
    priority: lambda wildcards: 0 if wildcards.key.startswith("layers/") else URGENT
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(memory=6, minutes=1, gpu=True),
    params:
        spec=spec("train", "models.fitting:train"),
    shell:
        command(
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
    priority: URGENT
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(minutes=0.5, gpu=True),
    params:
        spec=spec("sample", "models.samples:sample"),
    shell:
        command("--model {input.model:q} --dataset {input.dataset:q} --out {output:q}")


rule score:
    """Score a run's samples, and make and validate its decider."""
    input:
        inputs("score"),
    output:
        tables=[paths.part("score", name) for name in TABLES + TABLES_OF_A_RULE],
        decider=paths.DECIDER,
        pitfalls=paths.part("score", "pitfalls"),
    log:
        "logs/score/{key}.log",
    benchmark:
        "benchmarks/score/{key}.tsv"
    priority: URGENT
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("score", "decisions.scoring:score"),
    shell:
        command(
            "--model {input.model:q} --backbone {input.backbone:q} --dataset {input.dataset:q} "
            "--samples {input.samples:q} --folds {input.folds:q} --found {input.found:q} "
            "--out {output.decider:q} --tables {output.tables:q} "
            "--pitfalls {output.pitfalls:q}"
        )


rule score_external:
    """Validate a run's decider on a further test set."""
    input:
        inputs("score_external"),
    output:
        tables=[paths.part("score_external", name) for name in TABLES],
    log:
        "logs/score_external/{key}.log",
    benchmark:
        "benchmarks/score_external/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("score_external", "decisions.scoring:score_external"),
    shell:
        command(
            "--decider {input.decider:q} --own_dataset {input.own_dataset:q} "
            "--dataset {input.dataset:q} --samples {input.samples:q} "
            "--tables {output.tables:q}"
        )


rule review:
    """Choose the samples that deserve a look, and find what moves the model's answers."""
    input:
        inputs("review"),
    output:
        review=paths.part("review", "review"),
        examples=paths.part("review", "examples"),
        importance=paths.part("review", "importance"),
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
        spec=spec("review", "decisions.review:choose_samples"),
    shell:
        command(
            "--predictions {input.predictions:q} --samples {input.samples:q} "
            "--dataset {input.dataset:q} --inputs {input.inputs:q} --decider {input.decider:q} "
            "--review {output.review:q} --examples {output.examples:q} "
            "--importance {output.importance:q}",
        )


rule explain:
    """Map what moves the answers for some images, and find the training images most like them."""
    input:
        inputs("explain"),
    output:
        paths.part("explain", "pictures"),
    log:
        "logs/explain/{key}.log",
    benchmark:
        "benchmarks/explain/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        **needs(memory=1, minutes=0.2, gpu=True),
    params:
        spec=spec("explain", "decisions.pictures:explain_images"),
    shell:
        command(
            "--model {input.model:q} --backbone {input.backbone:q} --dataset {input.dataset:q} "
            "--inputs {input.inputs:q} --samples {input.samples:q} --out {output:q}",
        )


rule compare:
    """Compare the runs on one data set, pair by pair and on the same rows."""
    input:
        inputs("compare"),
    output:
        paths.part("compare", "comparisons"),
    log:
        "logs/compare/{key}.log",
    benchmark:
        "benchmarks/compare/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("compare", "decisions.pairs:compare"),
    shell:
        command("--predictions {input.predictions:q} --out {output:q}")
