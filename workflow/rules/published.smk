# The methods exactly as published. They never give a verdict.


rule select_bandwidth:
    input:
        variables=ancient(jobs.list_inputs("ingest", "recover_curves")),
    output:
        ".givenz/select_bandwidth/{test}.{key}.pickle",
    log:
        ".givenz/logs/select_bandwidth/{test}.{key}.log",
    group:
        "published"
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
        runtime=jobs.get_runtime,
    run:
        jobs.run(steps.select_bandwidth, wildcards.key, log[0])


rule run_published:
    input:
        variables=ancient(jobs.list_inputs("ingest", "recover_curves")),
        bandwidth=ancient(jobs.list_inputs("select_bandwidth")),
    output:
        ".givenz/run_published/{test}.{key}.pickle",
    log:
        ".givenz/logs/run_published/{test}.{key}.log",
    group:
        "published"
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
        runtime=jobs.get_runtime,
    run:
        jobs.run(steps.run_published, wildcards.key, log[0])
