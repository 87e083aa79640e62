version: 1
paths: [apps, charts]
exclude: [vendor/]
baseline: baseline.json
min-severity: note
fail-on: note
namespace: shop
kube-version: "1.34"
api-versions: [keda.sh/v1alpha1]
autoscaler:
  name: cluster-autoscaler
  version: "1.34"
  platform: eks
  flags: {skip-nodes-with-local-storage: false}
rules:
  gated-workload: note
  system-pod: off
  custom-controller: {severity: error}
scheduling-gates: [example.com/quota]
targets:
  - name: prod
    chart: charts/shop
    values: [prod.yaml]
    set: {budget: {minAvailable: 5}}
    release: shop
    namespace: prod
    kube-version: "1.33"
    api-versions: [monitoring.coreos.com/v1]
    autoscaler: {name: karpenter}
  - {name: platform, paths: [platform]}
suppress:
  - rule: bare-pod
    kind: Pod
    name: "ledger-*"
    namespace: shop
    path: apps/loose/
    target: "*"
    reason: moved by hand only
    expires: 2099-06-01
workload-kinds:
  - group: farm.example.com
    kind: RenderFarm
    template: spec.worker
    replicas: spec.size
    selector: spec.selector
    pod-owner: RenderFarm
    scalable: true
    finite: false
    per-node: false
policies:
  - name: team-label
    kinds: [farm.example.com/RenderFarm]
    message: name the owning team
    schema: {properties: {metadata: {required: [labels]}}}
  - name: priority-class
    kinds: [Pod]
    applies-to: pod-template
    severity: error
    help: set `priorityClassName`
    schema: {properties: {spec: {required: [priorityClassName]}}}
