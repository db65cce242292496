rule synthetic:
    """Do classifiers reach the limit, where it is known?"""
    input:
        plan.targets("synthetic"),
    localrule: True


rule gaussian:
    """Classify two normal classes at each distance."""
    output:
        paths.part("gaussian", "gaussian"),
    resources:
        **needs(),
    shell:
        command("--out {output:q}")


rule transforms:
    """Classify two normal classes after each transform."""
    output:
        paths.part("transforms", "transforms"),
    resources:
        **needs(),
    shell:
        command("--out {output:q}")


rule dsc:
    """Run every repeat of one cell of a DSC grid."""
    output:
        paths.part("dsc", "dsc"),
    resources:
        **needs(gpu=True),
    shell:
        command("--out {output:q}")
