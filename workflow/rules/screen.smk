# The plain numeric columns of a large screen, thousands to a job.


# The first stage: a p-value for each column.
rule look_at_columns:
    input:
        variables=ancient(jobs.list_inputs("ingest", "recover_curves")),
    output:
        ".givenz/look_at_columns/{test}.{key}.pickle",
    log:
        ".givenz/logs/look_at_columns/{test}.{key}.log",
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
        runtime=jobs.get_runtime,
    run:
        jobs.run(steps.look_at_columns, wildcards.key, log[0])


# Which candidates have evidence depends on all p-values of the run.
rule select_shortlist:
    input:
        first_stage=ancient(jobs.list_inputs("look_at_columns")),
        others=ancient(jobs.list_inputs("run_tests")),
    output:
        ".givenz/select_shortlist/{key}.pickle",
    log:
        ".givenz/logs/select_shortlist/{key}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
    run:
        jobs.run(steps.select_shortlist, wildcards.key, log[0])


# The second stage: effects and diagnostics for the shortlist.
rule examine_columns:
    input:
        variables=ancient(jobs.list_inputs("ingest", "recover_curves")),
        first_stage=ancient(jobs.list_inputs("look_at_columns")),
        shortlist=ancient(jobs.list_inputs("select_shortlist")),
    output:
        ".givenz/examine_columns/{test}.{key}.pickle",
    log:
        ".givenz/logs/examine_columns/{test}.{key}.log",
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
        runtime=jobs.get_runtime,
    run:
        jobs.run(steps.examine_columns, wildcards.key, log[0])
