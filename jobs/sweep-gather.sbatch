#!/bin/bash
#SBATCH --job-name=cellarbor-gather
#SBATCH --ntasks=1
#SBATCH --mem=2G
#SBATCH --time=00:10:00
#
# Gathers the runs of sweep-array.sbatch into RESULTS/summary.tsv:
#
#     sbatch jobs/sweep-gather.sbatch OPTIONS RESULTS [TRUTH.tsv]
#
# Trees are scored against the truth or, without one, against the first tree of the sweep, which
# shows how much they vary. Runs of `evaluate` give their accuracy.
set -euo pipefail

list=$1 results=$2 truth=${3:-}

summarize() {
    local run=$1
    if [[ ! -f $run/run.json ]]; then
        printf 'failed\t\t\t\t\t\t'
        return
    fi
    awk '/^ *"seconds":/ { seconds += $2 } /^ *"peak_memory_bytes":/ { peak = $2 }
        END { printf "done\t%.2f\t%.0f", seconds, peak / 2^20 }' "$run/run.json"
    if [[ -f $run/tree.tsv ]]; then
        truth=${truth:-$run/tree.tsv}
        "${CELLARBOR:-cellarbor}" score "$run/tree.tsv" "$truth" --quiet |
            awk '$1 ~ /^(AH-F1|TEDS|PCBS)$/ { printf "\t%s", $2 }'
    else
        printf '\t\t\t'
    fi
    awk 'tolower($1) == "accuracy" { found = $2 } END { printf "\t%s", found }' "$run.txt"
}

mkdir -p "$results" # in case no task got so far
task=0
{
    printf 'task\tstatus\tseconds\tpeak_mib\tah_f1\tteds\tpcbs\taccuracy\toptions\n'
    while IFS= read -r line; do
        task=$((task + 1))
        [[ -n ${line// /} ]] || continue
        printf '%d\t' "$task"
        summarize "$results/$task"
        # The apostrophe keeps a spreadsheet from reading the options as a formula.
        printf "\t\"'%s\"\n" "${line//\"/\"\"}"
    done < <(sed '1s/^\xef\xbb\xbf//; s/\r$//' "$list" && echo)
} >"$results/.summary.tsv"
mv "$results/.summary.tsv" "$results/summary.tsv"
