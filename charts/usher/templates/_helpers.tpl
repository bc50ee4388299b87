{{- define "usher.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "usher.controllerSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: controller
{{- end }}

{{/* The name of the controller's Deployment, service account and roles. */}}
{{- define "usher.controller" -}}
{{ .Release.Name }}-controller
{{- end }}

{{/* The Secrets through which child clusters are reached, as a JSON list. */}}
{{- define "usher.kubeconfigSecrets" -}}
{{- $names := .Values.controller.kubeconfigSecrets | default list }}
{{- if .Values.pool.create }}
{{- range (.Values.pool.childUniverses).clusters }}
{{- $names = append $names .kubeconfigSecret }}
{{- end }}
{{- end }}
{{- $names | compact | uniq | toJson }}
{{- end }}

{{- define "usher.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
