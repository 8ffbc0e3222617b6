# All results together, adjusted for multiplicity and compared with earlier runs.


rule aggregate:
    input:
        outcomes=ancient(jobs.list_inputs("run_tests")),
        screens=ancient(jobs.list_inputs("look_at_columns", "examine_columns")),
        published=ancient(jobs.list_inputs("run_published")),
        curves=ancient(jobs.list_inputs("ingest", "recover_curves")),
    output:
        ".givenz/aggregate/{key}.pickle",
    log:
        ".givenz/logs/aggregate/{key}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
    run:
        jobs.run(steps.aggregate, wildcards.key, log[0])


rule compare:
    input:
        analysis=ancient(jobs.list_inputs("aggregate")),
    output:
        ".givenz/compare/{key}.pickle",
    log:
        ".givenz/logs/compare/{key}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
    run:
        jobs.run(partial(steps.compare, jobs.reports), wildcards.key, log[0])
