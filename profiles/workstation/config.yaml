# All cores and all GPUs of one machine, for a run that is left alone.
cores: all
retries: 1  # with twice the memory set aside, so beside fewer other jobs
resources:
  jobs_per_gpu: 4
  # mem_mb: 32000  # for all jobs together; by default 90% of what this run may use
