from ambiguity.sleep.plan import SIMULATED, SLEEP_EDF, WORKLISTS_MARK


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
        spec=spec("sleep_edf", "sleep.sleep_edf:fetch"),
    shell:
        command("--out {output:q}")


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
        spec=spec("simulate_nights", "sleep.simulate:write_nights"),
    shell:
        command("--out {output:q}")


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
        spec=spec("recording", "sleep.recording:cut_recording"),
    shell:
        command("--out {output.epochs:q} --recordings {output.recordings:q}")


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
        spec=spec("stage_features", "sleep.stage_features:describe_stages"),
    shell:
        command("--dataset {input.dataset:q} --out {output:q}")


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
        spec=spec("timelines", "sleep.timelines:write_timelines"),
    shell:
        command(
            "--predictions {input.predictions:q} --samples {input.samples:q} "
            "--review {input.review:q} --dataset {input.dataset:q} --nights {input.nights:q} "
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
        spec=spec("worklist", "sleep.worklist:write_worklists"),
    shell:
        command("--review {input.review:q} --dataset {input.dataset:q} --out {output:q}")


rule excerpts:
    """Cut out the EEG that the report's review list shows."""
    input:
        inputs("excerpts"),
    output:
        paths.part("excerpts", "excerpts"),
    log:
        "logs/excerpts/{key}.log",
    benchmark:
        "benchmarks/excerpts/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(memory=1000),
    params:
        spec=spec("excerpts", "sleep.worklist:cut_excerpts"),
    shell:
        command("--review {input.review:q} --nights {input.nights:q} --out {output:q}")
