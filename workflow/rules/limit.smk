rule limit:
    """How accurate can any classifier get on this data?"""
    input:
        plan.targets("limit"),
    localrule: True


rule estimate:
    """Cross-validate the classifiers, and estimate a data set's limit."""
    input:
        inputs("estimate"),
    output:
        limit=paths.part("estimate", "limit"),
        classifiers=paths.part("estimate", "classifiers"),
        confusion=paths.part("estimate", "limit_confusion"),
        curve=paths.part("estimate", "limit_curve"),
        readings=paths.part("estimate", "limit_readings"),
        predictions=paths.part("estimate", "limit_predictions"),
        notes=paths.part("estimate", "limit_notes"),
    log:
        "logs/estimate/{key}.log",
    benchmark:
        "benchmarks/estimate/{key}.tsv"
    priority: URGENT / 2  # the longest that is left
    conda:
        ENVIRONMENT
    resources:
        **needs(memory=10, minutes=0.2, gpu=True),
    params:
        spec=spec("estimate", "limit.job:estimate"),
    shell:
        command(
            "--dataset {input.dataset:q} --model {input.model:q} --held_out {input.held_out:q} "
            "--limit {output.limit:q} "
            "--classifiers {output.classifiers:q} --confusion {output.confusion:q} "
            "--curve {output.curve:q} --readings {output.readings:q} "
            "--predictions {output.predictions:q} --notes {output.notes:q}",
        )


rule headroom:
    """How far each model of a data set is from its limit, and where."""
    input:
        inputs("headroom"),
    output:
        summary=paths.part("headroom", "headroom"),
        balanced=paths.part("headroom", "balanced_headroom"),
        avoidable=paths.part("headroom", "avoidable_errors"),
    log:
        "logs/headroom/{key}.log",
    benchmark:
        "benchmarks/headroom/{key}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("headroom", "limit.headroom:compare_runs"),
    shell:
        command(
            "--predictions {input.predictions:q} --limit {input.limit:q} "
            "--limit_predictions {input.limit_predictions:q} "
            "--summary {output.summary:q} --balanced {output.balanced:q} "
            "--avoidable {output.avoidable:q}",
        )
