{{/* The namespaces that Usher is narrowed to, as a JSON list. Empty means all. */}}
{{- define "usher.scope" -}}
{{- with .Values.watchNamespaces }}
{{- append . $.Release.Namespace | uniq | sortAlpha | toJson }}
{{- else }}
{{- list | toJson }}
{{- end }}
{{- end }}

{{/*
A role and its binding to a service account. Takes a dict of root, account and rules, and optionally of name,
annotations and namespace. Without a namespace they are cluster-wide.
*/}}
{{- define "usher.grant" }}
{{- $name := .name | default .account }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "usher.labels" .root | fromYaml) }}
{{- $metadata = merge $metadata (pick . "namespace" "annotations") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* Takes a dict of root, account and optionally annotations. */}}
{{- define "usher.account" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .account }}
  namespace: {{ .root.Release.Namespace }}
  labels: {{- include "usher.labels" .root | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* An account with two sets of rules: `cluster`, and `namespaced`, which watchNamespaces narrows. */}}
{{- define "usher.narrowable" }}
{{- include "usher.account" . }}
{{- with include "usher.scope" .root | fromJsonArray }}
{{- include "usher.grant" (dict "root" $.root "account" $.account "rules" $.cluster) }}
{{- range . }}
{{- include "usher.grant" (dict "root" $.root "account" $.account "name" (print $.account "-work") "namespace" . "rules" $.namespaced) }}
{{- end }}
{{- else }}
{{- include "usher.grant" (dict "root" .root "account" .account "rules" (print .cluster .namespaced)) }}
{{- end }}
{{- end }}

{{/* The names of Usher's CRDs, as a JSON list. */}}
{{- define "usher.crdNames" -}}
{{- $names := list }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $names = append $names (base $path | trimSuffix ".yaml") }}
{{- end }}
{{- /* A rule with no names would cover every CRD. */}}
{{- if not $names }}{{ fail "the chart's crds/ is empty" }}{{ end }}
{{- toJson $names }}
{{- end }}
