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
        paths.MODEL,
    threads: share_of_cores
    resources:
        **needs(memory=6, minutes=1, gpu=True),
    shell:
        command("--dataset {input.dataset:q} --weights {input.weights:q} --out {output:q}")


rule sample:
    """Run a model's stochastic passes on a data set."""
    input:
        inputs("sample"),
    output:
        paths.part("sample", "samples"),
    threads: share_of_cores
    resources:
        **needs(minutes=0.5, gpu=True),
    shell:
        command("--model {input.model:q} --dataset {input.dataset:q} --out {output:q}")


rule score:
    """Score a run's samples, and calibrate its referral rule."""
    input:
        inputs("score"),
    output:
        predictions=paths.part("score", "predictions"),
        uncertainty=paths.part("score", "uncertainty"),
        rankings=paths.part("score", "rankings"),
    localrule: True
    resources:
        **needs(),
    shell:
        command(
            "--samples {input.samples:q} --dataset {input.dataset:q} "
            "--own_samples {input.own_samples:q} --own_dataset {input.own_dataset:q} "
            "--predictions {output.predictions:q} --uncertainty {output.uncertainty:q} "
            "--rankings {output.rankings:q}"
        )


rule review:
    """Choose the samples that deserve a look."""
    input:
        inputs("review"),
    output:
        review=paths.part("review", "review"),
        examples=paths.part("review", "examples"),
    localrule: True
    resources:
        **needs(),
    shell:
        command(
            "--predictions {input.predictions:q} --samples {input.samples:q} "
            "--dataset {input.dataset:q} --review {output.review:q} --examples {output.examples:q}"
        )
