"""Times one call of the Python API, without Python's start or the function's import. Usage: call.py CALL

It prints the result, and then a line with the wall time and the CPU time.
"""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Coroutine, Iterator

import treadle


async def collected(items):
    return [item async for item in items]


def finished(result):
    if isinstance(result, AsyncIterator):
        result = collected(result)
    if isinstance(result, Coroutine):
        return asyncio.run(result)
    return list(result) if isinstance(result, Iterator) else result


def clocks():
    times = os.times()
    return time.perf_counter(), time.process_time() + times.children_user + times.children_system


if __name__ == "__main__":
    name = sys.argv[1].partition("(")[0]
    names = {name: getattr(treadle, name)}
    start = clocks()
    result = finished(eval(sys.argv[1], names))
    end = clocks()
    print(result)
    print(end[0] - start[0], end[1] - start[1])
