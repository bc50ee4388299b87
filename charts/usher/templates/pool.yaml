{{- if .Values.pool.create -}}
apiVersion: usher.dev/v1alpha1
kind: SeatPool
metadata:
  name: {{ .Values.pool.name | quote }}
  labels: {{- include "usher.labels" . | nindent 4 }}
spec: {{- omit .Values.pool "create" "name" | toYaml | nindent 2 }}
{{- end }}
