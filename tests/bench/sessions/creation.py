"""The time to make a session of many fused nodes."""

from collections.abc import Iterator

import numpy as np

from tests.models.process import StepError
from tests.models.provider import fused_nodes, open_session, options_of

from .graphs import alternation
from .rig import Figure, Rig, check, open_on_cpu, timed

COUNTS = 200, 2000


def many_fused_nodes(rig: Rig) -> Iterator[Figure]:
    options, feed = options_of(rig.host, "fp32"), {"x": np.array(0.5, np.float32)}
    times = []
    for count in COUNTS:
        model = alternation(count)
        rounds = [
            timed(lambda model: open_session(rig.devices, model, options, whole=False), model)
            for _ in range(3)
        ]
        session = rounds[0][0]
        if len(fused_nodes(session)) != count:
            raise StepError(f"{len(fused_nodes(session))} fused nodes, and not {count}")
        expected = open_on_cpu(model).run(None, feed)
        check(f"with {count} nodes", session.run(None, feed), expected, "fp32")
        times.append(min(milliseconds for _, milliseconds in rounds))
        yield Figure(f"{count} fused nodes", times[-1], "ms")
    yield Figure("ten times the nodes", times[1] / times[0], "x", COUNTS[1] / COUNTS[0])
