# Files to typed variables, and visits to curves.


# Validating a new config or new data stores these files, so this runs only for one that was lost.
rule ingest:
    output:
        ".givenz/ingest/{variable}.{key}.pickle",
    log:
        ".givenz/logs/ingest/{variable}.{key}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
    run:
        jobs.run(steps.ingest, wildcards.key, log[0])


rule recover_curves:
    input:
        visits=ancient(jobs.list_inputs("ingest")),
    output:
        ".givenz/recover_curves/{variable}.{key}.pickle",
    log:
        ".givenz/logs/recover_curves/{variable}.{key}.log",
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
        runtime=jobs.get_runtime,
    run:
        jobs.run(steps.recover_curves, wildcards.key, log[0])
