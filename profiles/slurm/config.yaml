executor: slurm
jobs: 50
# The most that one submission asks for; the jobs of a group take turns within it.
cores: 2
latency-wait: 60
# Each rule asks for the minutes that its data need, and for more on each new attempt.
retries: 2
# Up to 20 short jobs go into one submission.
group-components:
  fit: 20
  test: 20
  published: 4
  simulate: 10
