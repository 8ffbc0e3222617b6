"""Time one library call in this process: python -m benchmarks.call NAME ours|peer|SIZE."""

import json
import os
import statistics
import sys
import time

from benchmarks.comparisons import ALL_FEATURES, COMPARISONS

# Calls repeat up to the larger count, while their total time is below TIME_BUDGET seconds.
WARM_SIZE, REPEATS, TIME_BUDGET = 100, (3, 15), 3.0


def main(name, side):
    if side.isdigit():
        feature = ALL_FEATURES[name]
        call, n = feature.run, int(side)
    else:
        pair = COMPARISONS[name]
        feature, call, n = ALL_FEATURES[pair.feature], pair.call(side), pair.n
    # Imports and compilation are paid once a session, by either side, and so are left out.
    call(feature.table(WARM_SIZE))
    table, times = feature.table(n), []
    before = os.times().user
    while len(times) < REPEATS[sum(times) < TIME_BUDGET]:
        start = time.perf_counter()
        call(table)
        times.append(time.perf_counter() - start)
    user = (os.times().user - before) / len(times)
    print(json.dumps({"seconds": statistics.median(times), "user": user}))


if __name__ == "__main__":
    main(*sys.argv[1:])
