from ambiguity.plan.sleep import SIMULATED, SLEEP_EDF, WORKLISTS_MARK


rule sleep:
    """Nights of EEG: their recordings, features by stage, test nights and worklists."""
    input:
        plan.targets("sleep"),
        expand(WORKLISTS_MARK, key=plan.jobs["worklist"]),
    localrule: True


rule sleep_edf:
    """Download a night of Sleep-EDF. Compute nodes may have no network."""
    input:
        inputs("sleep_edf"),
    output:
        SLEEP_EDF,
    log:
        "logs/sleep_edf/{key}.log",
    benchmark:
        "benchmarks/sleep_edf/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("sleep_edf"),
    shell:
        command("sleep_edf", "--out {output:q}")


rule simulate_nights:
    """Write simulated nights as EDF files."""
    input:
        inputs("simulate_nights"),
    output:
        directory(SIMULATED),
    log:
        "logs/simulate_nights/{key}.log",
    benchmark:
        "benchmarks/simulate_nights/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("simulate_nights"),
    shell:
        command("simulate_nights", "--out {output:q}")


rule recording:
    """Cut one recording into scored epochs, and compute their features."""
    input:
        inputs("recording"),
    output:
        epochs=paths.part("recording", "epochs"),
        recordings=paths.part("recording", "recordings"),
    log:
        "logs/recording/{key}.log",
    benchmark:
        "benchmarks/recording/{key}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs(memory=1000),
    params:
        spec=spec("recording"),
    shell:
        command("recording", "--out {output.epochs:q} --recordings {output.recordings:q}")


rule stage_features:
    """Measure each feature's distribution and covariances in each sleep stage."""
    input:
        inputs("stage_features"),
    output:
        paths.part("stage_features", "stage_features"),
    log:
        "logs/stage_features/{key}.log",
    benchmark:
        "benchmarks/stage_features/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("stage_features"),
    shell:
        command("stage_features", "--dataset {input.dataset:q} --out {output:q}")


rule timelines:
    """Put the test nights beside their predictions, and sum up both hypnograms."""
    input:
        inputs("timelines"),
    output:
        timelines=paths.part("timelines", "timelines"),
        confusions=paths.part("timelines", "confusions"),
        traces=paths.part("timelines", "traces"),
        statistics=paths.part("timelines", "sleep_statistics"),
    log:
        "logs/timelines/{key}.log",
    benchmark:
        "benchmarks/timelines/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(memory=1000),
    params:
        spec=spec("timelines"),
    shell:
        command(
            "timelines",
            "--predictions {input.predictions:q} --samples {input.samples:q} "
            "--dataset {input.dataset:q} --nights {input.nights:q} "
            "--timelines {output.timelines:q} --confusions {output.confusions:q} "
            "--traces {output.traces:q} --statistics {output.statistics:q}",
        )


rule worklist:
    """Write each test night's epochs to review, as a sheet and as EDF+ marks."""
    input:
        inputs("worklist"),
    output:
        WORKLISTS_MARK,
    log:
        "logs/worklist/{key}.log",
    benchmark:
        "benchmarks/worklist/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("worklist"),
    shell:
        command(
            "worklist", "--review {input.review:q} --dataset {input.dataset:q} --out {output:q}"
        )
