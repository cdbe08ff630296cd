#!/bin/bash
# From the checkout, with its environment active:
#   sbatch examples/pretrain.slurm jlbert-sc --corpus /shared/judgments --out /shared/runs/jlbert
# Submitting the same line again resumes the run.
#SBATCH --job-name=jbert
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
set -euo pipefail

# The corpus, --out and this cache must be on storage that every machine sees, with working file
# locks. The machines then share the tokenizing out between them.
export HF_HOME=${HF_HOME:-$HOME/.cache/huggingface}
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# SLURM_NODEID is read on each machine, and so is quoted here.
srun --kill-on-bad-exit bash -c 'exec accelerate launch --machine_rank "$SLURM_NODEID" "$@"' jbert \
    --config_file examples/accelerate.yaml \
    --num_machines "$SLURM_NNODES" \
    --num_processes "$((SLURM_NNODES * SLURM_GPUS_ON_NODE))" \
    --main_process_ip "$first" \
    --main_process_port "${MASTER_PORT:-29500}" \
    recipes/pretrain.py "$@"
