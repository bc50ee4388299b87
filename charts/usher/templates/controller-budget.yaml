apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "usher.controller" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "usher.labels" . | nindent 4 }}
spec:
  # Unlike minAvailable, this does not block a drain when there is one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "usher.controllerSelector" . | nindent 6 }}
