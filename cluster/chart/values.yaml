# docs/kubernetes.md describes these.

image:
  # There is no published image. Build cluster/Dockerfile, and push it to your own registry.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Raising it later adds pods that wait until you give each a node.
replicas: 3

# These two count only when the cluster is made. Afterwards use `mitr policy apply` and `mitr settings`.
# The first policy's text: --set-file policy=policy.yaml. The default is cluster/policy.yaml.
policy: ""
# Limits, such as {ids_max: 200000}.
settings: {}

# Names besides the Service's by which clients reach the nodes. They go into the certificate of each new node.
extraHosts: []

storage:
  size: 20Gi
  # The default is the cluster's default class.
  className: ""

resources:
  requests: {cpu: 500m, memory: 512Mi}

service:
  type: ClusterIP
  annotations: {}

spread:
  # DoNotSchedule keeps a pod pending rather than put it beside another. It needs topology.kubernetes.io/zone on the machines.
  zones: ScheduleAnyway
  machines: DoNotSchedule

nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}

# For the nodes, such as MITR_LOG, MITR_CALENDARS or OTEL_EXPORTER_OTLP_ENDPOINT.
env: []

networkPolicy:
  enabled: true
  # Who may reach the API, as a NetworkPolicy's `from`. The default is every pod of this namespace.
  clients:
    - podSelector: {}

# Both objects need the Prometheus Operator.
monitoring:
  enabled: false
  # Those by which your Prometheus picks its monitors and rules.
  labels: {}
  interval: 15s
  # Where Prometheus runs, for the network policy.
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
