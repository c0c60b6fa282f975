#!/bin/bash
# A job that fits in one allocation. If time runs out it stops with a checkpoint, and submitting this
# again goes on from there. Copy it, and put in your own resources and command.
#SBATCH --job-name=tessera
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gres=gpu:2
#SBATCH --time=1:00:00
#SBATCH --output=tessera.log
#SBATCH --open-mode=append
#SBATCH --signal=USR1@120

export SLURM_EXPORT_ENV=ALL
srun --kill-on-bad-exit=1 --mpi=pmix \
  tessera train tree rows.csv --holdout 0.2 --checkpoint run -o tree.h5
