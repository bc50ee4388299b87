{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "usher.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector: {{- include "usher.servers" . | nindent 4 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.podMonitor.interval }}
      # Or a Loop's namespace would be replaced by the controller's.
      honorLabels: true
{{- end }}
