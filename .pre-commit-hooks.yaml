- id: k8slint
  name: k8slint
  description: Find what confuses Kubernetes autoscalers in the targets that a commit touches.
  entry: k8slint check --changed
  language: python
  files: (?i)\.(ya?ml|json)$
  # One process must see all changed files, or each would report the same target.
  require_serial: true
