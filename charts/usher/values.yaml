image:
  # Build the image from the repository's Dockerfile, and name it here as your nodes can pull it.
  repository: usher
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For the controller and the steward.
podAnnotations: {}

# The controller. One replica leads, and any others stand by.
replicas: 2
resources:
  requests: {cpu: 100m, memory: 256Mi}

controller:
  # How long a Job, and so its logs, is kept after its outcome has been recorded.
  jobTTL: 2h
  # The wait before an item's second attempt. It grows with each further one.
  retryBackoff: 10s
  # How often a running Loop's reports are read, and how often the guardian looks at each run.
  reportInterval: 15s
  patrolInterval: 5m
  logLevel: info
  # Secrets in this namespace that hold the kubeconfigs of child clusters, for pools that you create
  # yourself. The controller can read only these, and those that `pool` names.
  kubeconfigSecrets: []

# Secrets whose usher.dev/expires-at annotation to watch, each as NAME (in this namespace) or NAMESPACE/NAME.
credentials: []

# The directory on each node that holds Node workspaces. The steward removes nothing outside it.
workspaceRoot: /var/lib/usher

# Frees each node's disk, and keeps what is in use or unsaved. It is root and sees the node's processes,
# so Pod Security must allow privileged Pods in this namespace. docs/steward.md has the details.
steward:
  # A run with a Node workspace can start only on a node that has a steward.
  enabled: true
  # Until this is true, the steward only says what it would remove.
  apply: false
  # Paths never to remove: absolute, or relative to each namespace's part of the root.
  protect: []
  # Git hosts with no pull requests to ask for. A remote on any other host but GitHub's keeps its checkout.
  exemptHosts: []
  # The wait before a kept path is judged again. It doubles, up to 32 times this.
  interval: 1m
  logLevel: info
  resources:
    requests: {cpu: 20m, memory: 128Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]

github:
  # For Enterprise Server, https://HOST/api/v3. The token goes to no other address.
  apiUrl: https://api.github.com
  # GitHub's host as git remotes name it. Empty means apiUrl's host, without a leading "api.".
  host: ""
  # A Secret in this namespace whose key `token` may read pull requests. Empty means no token.
  tokenSecret: ""

# The alerts in files/alerts.yaml, as a PrometheusRule. This needs the Prometheus Operator's CRDs.
prometheusRule:
  enabled: false
  # What your Prometheus's ruleSelector asks for.
  labels: {}

# A SeatPool to start with. Every key but `create` and `name` is part of its spec, which
# `kubectl explain seatpool.spec` describes. A list that you set replaces the whole list here.
pool:
  create: true
  name: default
  namespaces: [default]
  limit: 16
  seats:
    - {name: OP, cap: 4}
    - {name: TC, cap: 8}
    - {name: MK, cap: 6}
    - {name: UX, cap: 6}
  launch:
    stagger: 30s
    burst: {max: 5, window: 2m}
  profiles:
    # Prints its input, idles for SLEEP_SECONDS and reports a result. Put your agent's image here.
    - name: default
      template:
        spec:
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: agent
              image: busybox:1
              command:
                - sh
                - -ec
                - |
                  trap 'exit 143' TERM
                  cat "$USHER_INPUT_FILE"
                  sleep "${SLEEP_SECONDS:-0}" & wait $!
                  printf 'Read %s bytes as %s' "$(wc -c <"$USHER_INPUT_FILE")" "$USHER_SEAT" >/dev/termination-log
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
