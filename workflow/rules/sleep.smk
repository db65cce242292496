from ambiguity.plan.sleep import SIMULATED, WORKLISTS


rule sleep:
    """Nights of EEG: their recordings, features by stage, test nights and worklists."""
    input:
        plan.targets("sleep"),
        expand(WORKLISTS, key=plan.jobs["worklist"]),
    localrule: True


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
        spec=spec("recording"),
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
        spec=spec("stage_features"),
    shell:
        command("--dataset {input.dataset:q} --out {output:q}")


rule timelines:
    """Put the test nights' spectrograms beside their predictions."""
    input:
        inputs("timelines"),
    output:
        paths.part("timelines", "timelines"),
    log:
        "logs/timelines/{key}.log",
    benchmark:
        "benchmarks/timelines/{key}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(),
    params:
        spec=spec("timelines"),
    shell:
        command("--predictions {input.predictions:q} --nights {input.nights:q} --out {output:q}")


rule worklist:
    """Write each test night's epochs to review, as a sheet and as EDF+ marks."""
    input:
        inputs("worklist"),
    output:
        directory(WORKLISTS),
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
        command("--review {input.review:q} --dataset {input.dataset:q} --out {output:q}")
