"""From data files to the report.

Every cached file is named by a hash of what produced it, so a file that exists is up to date.
That is why their inputs are ancient(): file times mean nothing.

Each rule calls one step of the analysis, with the arguments that the plan holds for its key.
The steps are imported lazily, so that a run with nothing to do loads no numerical library.
"""

from functools import partial

from givenz.pipeline.workflow import Jobs
lazy from givenz.pipeline import steps

jobs = Jobs(workflow, config)


workdir: jobs.workdir


wildcard_constraints:
    key="[0-9a-f]{24}",


include: "workflow/rules/variables.smk"
include: "workflow/rules/test.smk"
include: "workflow/rules/screen.smk"
include: "workflow/rules/published.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/report.smk"


onstart:
    jobs.start()


onsuccess:
    jobs.finish()


onerror:
    jobs.finish()


# update() keeps Snakemake from deleting the last good outputs before the job, or if it fails.
rule publish:
    input:
        results=ancient(jobs.plan.results.path),
        tables=ancient(jobs.plan.tables.path),
        html=ancient(jobs.plan.html.path),
        pdf=ancient(jobs.plan.pdf.path),
        trigger=jobs.triggers,
    output:
        [report(update(file), category="givenz") for file in jobs.outputs],
    log:
        ".givenz/logs/publish.log",
    default_target: True
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
    run:
        jobs.publish(log[0])
