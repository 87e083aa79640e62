"""From objects to a cluster: workloads, and the joins between them and everything else."""
