{{- if .Values.steward.enabled -}}
{{- $name := include "usher.steward" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "usher.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "usher.labels" . | nindent 4 }}
rules:
  # The sweep creates one for each orphaned run directory.
  - apiGroups: [usher.dev]
    resources: [reclaimrequests]
    verbs: [get, list, watch, create]
  - apiGroups: [usher.dev]
    resources: [reclaimrequests/status]
    verbs: [update]
  # For mounts, and for owners.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # For a run: owner.
  - apiGroups: [usher.dev]
    resources: [harnessqueueitems]
    verbs: [get]
  # For release windows.
  - apiGroups: [usher.dev]
    resources: [seatpools]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "usher.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
