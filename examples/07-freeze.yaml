# A freeze holds new launches, and leaves started runs alone. This one covers two hours, one seat and
# one namespace, so the other examples pass it. With only a reason, it holds the whole pool until deleted.
apiVersion: usher.dev/v1alpha1
kind: Freeze
metadata: {name: spring-release}
spec:
  reason: Cutting the spring release
  from: "2030-03-04T16:00:00Z"
  until: "2030-03-04T18:00:00Z"
  seats: [TC]
  namespaces: [storefront]
