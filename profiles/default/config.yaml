# A process for each job would spend most of its time importing.
force-use-threads: true
scheduler: greedy
# Files are named by content and written atomically, and givenz holds its own lock. So nothing
# that Snakemake remembers is needed, and a killed run leaves nothing to repair.
rerun-triggers: mtime
drop-metadata: true
ignore-incomplete: true
nolock: true
