apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "usher.controller" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "usher.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # An old Pod goes only once a new one is ready, so the leader always has a warm standby to hand over to.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "usher.controllerSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "usher.controllerSelector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "usher.controller" . }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      # A Service named usher would otherwise put USHER_* variables into the environment.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "usher.controllerSelector" . | nindent 14 }}
          # The Pods that an upgrade is about to remove do not count.
          matchLabelKeys: [pod-template-hash]
      volumes:
        # A child cluster's client key passes through a file here, and must not reach a disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
        {{- include "usher.githubVolume" . | nindent 8 }}
      containers:
        - name: controller
          image: {{ include "usher.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --listen=:8080
            - --job-ttl={{ .Values.controller.jobTTL }}
            - --retry-backoff={{ .Values.controller.retryBackoff }}
            - {{ print "--workspace-root=" (include "usher.workspaceRoot" .) | quote }}
            - --report-interval={{ .Values.controller.reportInterval }}
            - --patrol-interval={{ .Values.controller.patrolInterval }}
            {{- range .Values.credentials }}
            - {{ print "--credential=" . | quote }}
            {{- end }}
            {{- include "usher.githubArgs" . | nindent 12 }}
            - --log-level={{ .Values.controller.logLevel }}
          {{- include "usher.endpoints" . | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- include "usher.githubMount" . | nindent 12 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
