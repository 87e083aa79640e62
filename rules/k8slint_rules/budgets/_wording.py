"""Consequences that several rules about PDBs share."""

# The PDB selects only DaemonSet pods.
HOLDS_NO_NODE = (
    "A drain does not wait for these DaemonSet pods, so the PDB blocks no node. "
    "The pods are killed when their node is removed."
)
# The PDB is meant to protect pods until they finish.
HOLDS_UNTIL_DONE = (
    "A drain or a scale-down waits until these pods finish. This is a note, because the PDB "
    "selects only pods that finish, and seems meant to protect them until then."
)
