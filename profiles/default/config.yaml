# Holds for every run, and overrides --profile. So it sets no cores and no resources.
scheduler: greedy
keep-going: true
rerun-incomplete: true
show-failed-logs: true
nolock: true  # Snakemake's lock outlives a killed run; the workflow takes one that does not
force-use-threads: true  # so that a merge starts no process
