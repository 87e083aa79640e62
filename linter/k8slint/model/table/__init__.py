"""The kinds that k8slint knows to yield pods."""

from k8slint.model.table import batch, builtin, data, serving

KNOWN_KINDS = (*builtin.KINDS, *serving.KINDS, *batch.KINDS, *data.KINDS)

# Controllers of pods that nobody writes by hand, and whether each has the scale subresource.
INTERMEDIATE_OWNERS = {
    ("core.strimzi.io", "StrimziPodSet"): False,
    ("kubevirt.io", "VirtualMachineInstance"): False,
    ("actions.github.com", "EphemeralRunner"): False,
    ("actions.github.com", "AutoscalingListener"): False,
    ("actions.summerwind.dev", "Runner"): False,
}
