"""What Cluster Autoscaler and Karpenter do with pods and nodes."""
