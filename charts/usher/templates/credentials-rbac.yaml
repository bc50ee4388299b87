{{- /* One Role for each Secret, so that the controller can read no other. */}}
{{- range .Values.credentials | uniq }}
{{- $namespace := contains "/" . | ternary (dir .) $.Release.Namespace }}
{{- $name := printf "%s-credential-%s" $.Release.Name (sha256sum . | trunc 8) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "usher.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ base . | quote }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "usher.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "usher.controller" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
