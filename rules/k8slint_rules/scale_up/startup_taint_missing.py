from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Place, Related, Severity, rule
from k8slint.controllers.admission.corrections import adding
from k8slint.core.values import as_written, is_placeholder, text
from k8slint.model.kinds import CONFIG_MAP, NODE_POOL


@rule("startup-taint-missing", Severity.WARNING, silences=["no-matching-nodepool"])
def startup_taint_missing(cluster: Cluster) -> Iterator[Finding]:
    """A temporary taint of new nodes is missing from the NodePool's `startupTaints`.

    ## Why it matters

    Karpenter expects a taint to be removed only if it is a well-known taint, or is listed in the
    NodePool's `startupTaints`. If a new node has any other taint, Karpenter thinks that the pods
    cannot use the node, and launches more nodes. Cilium adds such a taint when its
    `set-cilium-node-taints` setting is on.

    The rule also reports an `agent-not-ready` taint that is listed under `taints`. Karpenter
    treats it as permanent, and launches no node for pods that do not tolerate it.

    ## Example

    ```yaml
    apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      template:
        spec:
          taints: [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]
    ```

    ## Fix

    List the taint under `startupTaints`.

    ```diff
    -      taints: [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]
    +      startupTaints: [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]
    ```

    ## References

    - https://karpenter.sh/docs/concepts/nodepools/
    - https://docs.cilium.io/en/stable/installation/taints/
    """
    if not cluster.autoscaler.is_karpenter:
        return
    for pool in cluster.catalog.all(NODE_POOL):
        spec = pool.at("spec", "template", "spec")
        permanent = spec.at("taints").mappings()
        startup = spec.at("startupTaints")
        declared = [text(taint.value.get("key")) for taint in startup.mappings()]
        for taint in permanent:
            if (key := text(taint.value.get("key"))).endswith("/agent-not-ready"):
                edits = [Edit("remove", taint)]
                if len(permanent) == 1 and startup.value is None:
                    edits = [Edit("rename", spec.at("taints"), "startupTaints")]
                elif key not in declared:
                    edits.append(adding(startup, taint.value))
                declared.append(key)
                yield Finding(
                    taint,
                    f"{pool} has `{key}` under `taints`, not under `startupTaints`",
                    consequence="Karpenter treats the taint as permanent, "
                    "and launches no node for pods that do not tolerate it.",
                    help="move it to `startupTaints`",
                    key=key,
                    fix=Fix(
                        "make it a startup taint",
                        edits,
                        "the NodePool then accepts pods that do not tolerate the taint, "
                        "and its nodes stay tainted until a program, such as a DaemonSet, "
                        "removes the taint",
                    ),
                )
        for key, setting in _cilium_taints(cluster):
            is_unknown = any(map(is_placeholder, (key, startup.value, *declared)))
            if key not in declared and not is_unknown:
                yield Finding(
                    startup,
                    f"{pool} does not list `{key}` in its `startupTaints`, "
                    "but Cilium adds this taint to every new node",
                    consequence="Karpenter thinks that pods cannot use the new node, "
                    "so it launches more nodes.",
                    help="add "
                    f'`{{key: {key}, value: "true", effect: NoExecute}}` to `startupTaints`',
                    related=[Related(setting, "Cilium taints nodes until its agent is ready")],
                    key=key,
                    fix=Fix(
                        "add the startup taint",
                        [adding(startup, {"key": key, "value": "true", "effect": "NoExecute"})],
                        "the nodes stay tainted unless Cilium's agent runs on them",
                    ),
                )


def _cilium_taints(cluster: Cluster) -> Iterator[tuple[str, Place]]:
    for config in cluster.catalog.named(CONFIG_MAP, "cilium-config")[:1]:
        setting = config.at("data", "set-cilium-node-taints")
        custom_key = text(config.get("data", "agent-not-ready-taint-key"))
        key = custom_key or "node.cilium.io/agent-not-ready"
        # Karpenter already knows that taints with this prefix are temporary.
        if as_written(setting.value) == "true" and not key.startswith("readiness.k8s.io/"):
            yield key, setting
