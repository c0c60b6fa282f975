#!/bin/bash
# A job that goes on through as many allocations as it needs. Copy it, and put in your own resources
# and command. Where requeueing is forbidden, write --no-requeue, and it goes on in new jobs.
#SBATCH --job-name=tessera
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gres=gpu:2
#SBATCH --time=4:00:00
#SBATCH --output=tessera.log
#SBATCH --open-mode=append
#SBATCH --requeue

export SLURM_EXPORT_ENV=ALL
exec tessera attend --checkpoint run --script "$0" -- srun --kill-on-bad-exit=1 --mpi=pmix \
  tessera train tree rows.csv --holdout 0.2 --checkpoint run -o tree.h5
