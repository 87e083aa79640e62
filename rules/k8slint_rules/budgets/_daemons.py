"""What a fault means in a budget over DaemonSet pods alone."""

HOLDS_NO_NODE = (
    "No drain waits for these DaemonSet pods, so it keeps no node, and they are killed with theirs."
)
