"""Whether a controller's resident memory levels off."""

import itertools
import statistics

# A controller remembers each deleted object for five minutes, so until then it is expected to grow.
SETTLED = 6


async def describe(replica):
    """Its present process: the size in each minute of its life, and the slope over the last third."""
    role = "leader" if await replica.leads(patience=20) else "standby"
    if len(replica.rss) < 10:
        return f"{role}: only just started"
    samples = [((at - replica.rss[0][0]) / 60, size) for at, size in replica.rss]
    minutes = itertools.groupby(samples, lambda sample: int(sample[0]))
    sizes = " ".join(f"{statistics.median(size for _, size in each):.1f}" for _, each in minutes)
    last = samples[len(samples) * 2 // 3 :]
    slope = statistics.linear_regression(*zip(*last, strict=True)).slope
    start, end = last[0][0], last[-1][0]
    caveat = ", which is too early to tell" if start < SETTLED else ""
    return f"{role}: {sizes} MiB by minute; {slope:+.2f} a minute from {start:.1f} to {end:.1f}{caveat}"
