"""The kinds that k8slint knows to yield pods."""

from k8slint.model.table import batch, builtin, data, monitoring, postgres, serving, strimzi

KNOWN_KINDS = tuple(
    kind
    for table in (builtin, serving, batch, postgres, strimzi, monitoring, data)
    for kind in table.KINDS
)

# Controllers of pods that nobody writes by hand, and whether each has the scale subresource.
INTERMEDIATE_OWNERS = {
    ("core.strimzi.io", "StrimziPodSet"): False,
    ("kubevirt.io", "VirtualMachineInstance"): False,
    ("actions.github.com", "EphemeralRunner"): False,
    ("actions.github.com", "AutoscalingListener"): False,
    ("actions.summerwind.dev", "Runner"): False,
}
