# The outputs. Local, so that only one machine needs Pango.


rule tabulate:
    input:
        results=ancient(jobs.list_inputs("compare")),
    output:
        ".givenz/tabulate/{key}.pickle",
    log:
        ".givenz/logs/tabulate/{key}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
    run:
        jobs.run(steps.tabulate, wildcards.key, log[0])


rule render_html:
    input:
        results=ancient(jobs.list_inputs("compare")),
    output:
        ".givenz/render_html/{key}.pickle",
    log:
        ".givenz/logs/render_html/{key}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
    run:
        jobs.run(steps.render_html, wildcards.key, log[0])


rule render_pdf:
    input:
        html=ancient(jobs.list_inputs("render_html")),
        tables=ancient(jobs.list_inputs("tabulate")),
    output:
        ".givenz/render_pdf/{key}.pickle",
    log:
        ".givenz/logs/render_pdf/{key}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=jobs.get_mem_mb,
    run:
        jobs.run(partial(steps.render_pdf, jobs.renderer), wildcards.key, log[0])
