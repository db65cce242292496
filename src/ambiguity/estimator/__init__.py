"""The core as a scikit-learn estimator. It needs no files, no Snakemake and no PyTorch."""
