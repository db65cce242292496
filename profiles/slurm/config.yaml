# Copy this folder to change it. Short jobs and downloads run on the submitting host.
executor: slurm
jobs: 100
local-cores: 2
retries: 2  # each with twice the memory and run time
latency-wait: 30  # seconds for a file to show on a shared file system
slurm-status-command: squeue  # works with and without accounting
# The plugin waits up to 180 s between two looks at the queue, and turns to `sacct` where Slurm
# forgets a finished job (MinJobAge) in under three times this first wait. So keep it at 60 or more.
slurm-init-seconds-before-status-checks: 60
groups: [recording=recordings]
group-components: [recordings=4]

# default-resources:
#   slurm_account: my-lab
#   slurm_partition: short
# Or, in place of slurm_partition, have each job go to the partition that fits it:
# slurm-partition-config: /path/to/partitions.yaml
