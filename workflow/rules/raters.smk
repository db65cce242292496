rule raters:
    """How far do people agree, and how does a model compare with them?"""
    input:
        plan.targets("raters"),
    localrule: True


rule compare_raters:
    """Measure the agreement of one data set's raters, and of each run on it."""
    input:
        inputs("compare_raters"),
    output:
        raters=paths.part("compare_raters", "raters"),
        confusion=paths.part("compare_raters", "rater_confusion"),
        scores=paths.part("compare_raters", "rater_scores"),
        consensus=paths.part("compare_raters", "rater_consensus"),
    log:
        "logs/compare_raters/{key}.log",
    benchmark:
        "benchmarks/compare_raters/{key}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("compare_raters", "raters.job:compare_raters"),
    shell:
        command(
            "--dataset {input.dataset:q} --predictions {input.predictions:q} "
            "--raters {output.raters:q} --confusion {output.confusion:q} "
            "--scores {output.scores:q} --consensus {output.consensus:q}",
        )
