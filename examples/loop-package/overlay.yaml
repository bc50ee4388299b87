# What one site changes.
spec:
  timeZone: Asia/Seoul
  item: {retries: 1}
