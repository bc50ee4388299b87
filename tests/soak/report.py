"""The summary at the end of a soak."""

SHOWN = 40


def show(rows, violations):
    for title, text in (
        rows | {"Violations": "\n  ".join([str(len(violations)), *violations[:SHOWN]])}
    ).items():
        print(f"{title:14} {text}", flush=True)


def tally(counts):
    return f"{counts.total()} ({', '.join(f'{name}: {count}' for name, count in counts.most_common())})"
