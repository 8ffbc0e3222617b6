# The tests that give the verdicts.


# Residualizes the response, where several hypotheses with the same rows share that fit.
rule fit_response:
    input:
        variables=ancient(jobs.list_inputs("ingest", "recover_curves")),
    output:
        ".givenz/fit_response/{test}.{key}.pickle",
    log:
        ".givenz/logs/fit_response/{test}.{key}.log",
    group:
        "fit"
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
        runtime=jobs.get_runtime,
    run:
        jobs.run(steps.fit_response, wildcards.key, log[0])


# One hypothesis, or a batch of a screen's candidates.
rule run_tests:
    input:
        variables=ancient(jobs.list_inputs("ingest", "recover_curves")),
        fit=ancient(jobs.list_inputs("fit_response")),
    output:
        ".givenz/run_tests/{test}.{key}.pickle",
    log:
        ".givenz/logs/run_tests/{test}.{key}.log",
    group:
        "test"
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
        runtime=jobs.get_runtime,
    run:
        jobs.run(steps.run_tests, wildcards.key, log[0])
