# Copy this folder to change it. Short jobs and downloads run on the submitting host.
executor: slurm
jobs: 100
local-cores: 2
retries: 2  # each with twice the memory and run time
latency-wait: 60  # seconds for a file to show on a shared file system
slurm-status-command: squeue  # works with and without accounting
slurm-no-account: true  # delete this line if you name an account

# default-resources:
#   slurm_account: my-lab
#   slurm_partition: short
# set-resources:
#   train: {slurm_partition: gpu}
