{{- if .Values.pool.create -}}
{{- $scope := include "usher.scope" . | fromJsonArray }}
{{- range .Values.pool.namespaces }}
{{- if and $scope (not (has . $scope)) }}
{{- fail (printf "pool.namespaces has %q, which watchNamespaces lacks, so the pool could launch nothing" .) }}
{{- end }}
{{- end }}
apiVersion: usher.dev/v1alpha1
kind: SeatPool
metadata:
  name: {{ .Values.pool.name | quote }}
  labels: {{- include "usher.labels" . | nindent 4 }}
spec: {{- omit .Values.pool "create" "name" | toYaml | nindent 2 }}
{{- end }}
