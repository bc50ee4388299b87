# Twenty items at once. The seats take turns, and `kubectl get hqi` says why each of the others waits.
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: rotate-keys, namespace: default}
spec:
  seat: OP
  input: Rotate the staging signing keys.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: check-backups, namespace: default}
spec:
  seat: OP
  input: Restore last night's backup and check it.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: trim-alerts, namespace: default}
spec:
  seat: OP
  input: Remove alerts that never fire.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: renew-certs, namespace: default}
spec:
  seat: OP
  input: Renew certificates that expire this month.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: audit-access, namespace: default}
spec:
  seat: OP
  input: List accounts that nobody has used.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: size-nodes, namespace: default}
spec:
  seat: OP
  input: Suggest smaller nodes where they idle.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: fix-login, namespace: default}
spec:
  seat: TC
  input: Fix the flaky login test.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: bump-deps, namespace: default}
spec:
  seat: TC
  input: Update the dependencies.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: index-orders, namespace: default}
spec:
  seat: TC
  input: Speed up the orders query.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: drop-flags, namespace: default}
spec:
  seat: TC
  input: Remove expired feature flags.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: split-billing, namespace: default}
spec:
  seat: TC
  input: Split the billing module.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: type-cart, namespace: default}
spec:
  seat: TC
  input: Add types to the cart.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: retry-webhooks, namespace: default}
spec:
  seat: TC
  input: Retry webhooks that time out.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: triage-bugs, namespace: default}
spec:
  seat: TC
  input: Triage yesterday's bug reports.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: draft-post, namespace: default}
spec:
  seat: MK
  input: Draft the launch post.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: write-newsletter, namespace: default}
spec:
  seat: MK
  input: Write this week's newsletter.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: compare-prices, namespace: default}
spec:
  seat: MK
  input: Compare our prices with the market's.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: review-signup, namespace: default}
spec:
  seat: UX
  input: Review the sign-up flow.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: check-contrast, namespace: default}
spec:
  seat: UX
  input: Check the dark theme's contrast.
  env: [{name: SLEEP_SECONDS, value: "5"}]
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: reword-errors, namespace: default}
spec:
  seat: UX
  input: Reword the checkout's error messages.
  env: [{name: SLEEP_SECONDS, value: "5"}]
