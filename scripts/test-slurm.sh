#!/usr/bin/env bash
# Run the example and a quick study on a real one-machine Slurm, and compare with local runs.
#
# Needs root, Debian's slurm-wlm, munge and iproute2, and givenz with its slurm extra on PATH.
# The cluster lives in its own network, mount and process namespaces: it reaches no other
# machine, changes no file under /etc, and ends with this script.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" --inside
fi

work=$(mktemp -d)
chmod 755 "$work"
echo "Working in $work"
ip link set lo up
# Slurm's name lookups fail unless an address other than 127.0.0.1 is configured.
ip address add 127.0.0.2/8 dev lo
# The executor plugin drops SLURM_CONF, so the file has to be in its usual place.
mount -t tmpfs tmpfs /etc/slurm
mount -t tmpfs -o mode=755 tmpfs /run

mkdir -p /run/munge "$work"/{munge,state,spool}
mungekey --create --keyfile "$work/munge/key"
munged --force --key-file "$work/munge/key" --log-file "$work/munge/log" --seed-file "$work/munge/seed"

host=$(hostname -s)
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=givenz
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc=$work/jobs.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
slurmctld
slurmd
timeout 60 srun true

# This cluster has no accounting database for sacct to ask.
on_slurm=(--slurm -- --slurm-status-command squeue --slurm-no-account
          --slurm-init-seconds-before-status-checks 5)
study=(--quick --suite slides table2)
cd "$work"
givenz init example-local
givenz init example-slurm
givenz run example-local
givenz run example-slurm "${on_slurm[@]}"
cmp example-{local,slurm}/reports/results.csv
givenz study "${study[@]}" --folder study-local
givenz study "${study[@]}" --folder study-slurm "${on_slurm[@]}"
cmp study-{local,slurm}/results.csv
echo "Slurm completed $(grep -c JobState=COMPLETED jobs.txt) jobs, with the same results as locally."
