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
    localrule: True
    resources:
        **needs(),
    shell:
        command("--out {output:q}")


rule recording:
    """Cut one recording into scored epochs, and compute their features."""
    input:
        inputs("recording"),
    output:
        epochs=paths.part("recording", "epochs"),
        recordings=paths.part("recording", "recordings"),
    resources:
        **needs(memory=1000),
    shell:
        command("--out {output.epochs:q} --recordings {output.recordings:q}")


rule stage_features:
    """Measure each feature's distribution and covariances in each sleep stage."""
    input:
        inputs("stage_features"),
    output:
        paths.part("stage_features", "stage_features"),
    localrule: True
    resources:
        **needs(),
    shell:
        command("--dataset {input.dataset:q} --out {output:q}")


rule timelines:
    """Put the test nights' spectrograms beside their predictions."""
    input:
        inputs("timelines"),
    output:
        paths.part("timelines", "timelines"),
    localrule: True
    resources:
        **needs(),
    shell:
        command("--predictions {input.predictions:q} --nights {input.nights:q} --out {output:q}")


rule worklist:
    """Write each test night's epochs to review, as a sheet and as EDF+ marks."""
    input:
        inputs("worklist"),
    output:
        directory(WORKLISTS),
    localrule: True
    resources:
        **needs(),
    shell:
        command("--review {input.review:q} --dataset {input.dataset:q} --out {output:q}")
