{{- define "usher.crdHookRules" }}
# A server-side apply names its object, so here even a create can be narrowed.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ include "usher.crdNames" . }}
  verbs: [get, create, patch]
{{- end }}

{{- if .Values.crdHook.enabled }}
{{- $name := print .Release.Name "-crds" }}
{{- /* Before an install too: an earlier release may have left older CRDs. */}}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $rights := dict "root" . "account" $name "annotations" $hook "rules" (include "usher.crdHookRules" .) }}
{{- include "usher.account" $rights }}
{{- include "usher.grant" $rights }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "usher.labels" . | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "usher.podLabels" (list . "crds") | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "usher.restrictedPod" . | nindent 6 }}
      containers:
        - name: crds
          args: [install-crds]
          {{- include "usher.restrictedContainer" . | nindent 10 }}
{{- end }}
