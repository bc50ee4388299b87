image:
  # Build the image from the repository's Dockerfile, and name it here as your nodes can pull it.
  repository: usher
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads, and any others stand by.
replicas: 2
podAnnotations: {}
resources:
  requests: {cpu: 100m, memory: 256Mi}

controller:
  # How long a Job, and so its logs, is kept after its outcome has been recorded.
  jobTTL: 2h
  # The wait before an item's second attempt. It grows with each further one.
  retryBackoff: 10s
  logLevel: info
  # Secrets in this namespace that hold the kubeconfigs of child clusters, for pools that you create
  # yourself. The controller can read only these, and those that `pool` names.
  kubeconfigSecrets: []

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
