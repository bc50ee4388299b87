{{- $name := include "usher.controller" . -}}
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
  - apiGroups: [usher.dev]
    resources: [seatpools, freezes]
    verbs: [get, list, watch]
  - apiGroups: [usher.dev]
    resources: [loops]
    verbs: [get, list, watch]
  # A Loop creates items, cancels those that it replaces and prunes old ones.
  - apiGroups: [usher.dev]
    resources: [harnessqueueitems]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [usher.dev]
    resources: [reclaimrequests, seatrequests]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [usher.dev]
    resources: [seatpools/status, freezes/status, reclaimrequests/status, loops/status, seatrequests/status]
    verbs: [update]
  - apiGroups: [usher.dev]
    resources: [harnessqueueitems/status]
    verbs: [update, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  # A Pod is stopped by patching its deadline, which keeps its logs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  # For reports, and for the guardian.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
  # For an item's inputFrom.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # Only an Event tells why a Job's Pod was refused.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "usher.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "usher.labels" . | nindent 4 }}
rules:
  # RBAC cannot narrow a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [usher]
    verbs: [get, update]
  # The guardian's memory of its proposals.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [usher-guardian]
    verbs: [get, update]
  {{- /* A rule with no names would cover every Secret. */}}
  {{- with include "usher.kubeconfigSecrets" . | fromJsonArray }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "usher.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
