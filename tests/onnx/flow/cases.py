"""Models that branch, loop or take shapes from their data, each with the feeds of several runs."""

from typing import Any

import numpy as np
import onnx
from onnx import ModelProto

from tests.onnx.support import Feeds, as_array, draw, parse

Case = tuple[ModelProto, list[Feeds]]


def feeds(**values: Any) -> Feeds:
    return {name: as_array(value) for name, value in values.items()}


def nested_ifs(depth: int) -> ModelProto:
    """Each level's condition is computed from what the level outside it made."""
    nodes = f"y{depth} = Neg(x{depth})"
    for n in reversed(range(depth)):
        nodes = f"""s{n} = ReduceSum<keepdims=0>(x{n}) c{n} = Greater(s{n}, zero)
            y{n} = If(c{n}) <
                then_branch = t () => (float[?] y{n + 1}) {{ x{n + 1} = Sub(x{n}, one) {nodes} }},
                else_branch = e () => (float[?] e{n}) {{ e{n} = Concat<axis=0>(x{n}, x{n}) }}>"""
    return parse(f"(float[n] x0) => (float[?] y0) {{ {nodes} }}", zero=0.0, one=1.0)


def boxes_and_scores(batch: int, classes: int, count: int, spread: float = 30) -> Feeds:
    """Corners come in any order, and many scores are equal."""
    random = np.random.default_rng(count)
    corners = random.random((batch, count, 2)) * spread
    boxes = np.concatenate([corners, corners + random.normal(0, 6, corners.shape)], 2)
    scores = random.integers(0, 50, (batch, classes, count)) / 50
    return {"boxes": boxes.astype(np.float32), "scores": scores.astype(np.float32)}


def suppression(inputs: str, centres: int = 0, **constants: Any) -> ModelProto:
    return parse(
        f"""(float[b,n,4] boxes, float[b,c,n] scores) => (int64[k,3] y) {{
            y = NonMaxSuppression<center_point_box={centres}>(boxes, scores{inputs}) }}""",
        **constants,
    )


def with_function(model: ModelProto, text: str) -> ModelProto:
    header = '<domain: "com.example", opset_import: ["": 21, "com.example": 1]>'
    model.functions.append(onnx.parser.parse_function(f"{header} {text}"))
    return model


BY_FLAG = parse(
    """(float[n,3] x, bool c) => (float[?,3] y) {
        t = Tanh(x)
        b = If(c) <then_branch = yes () => (float[?,3] p) { p = Mul(t, w) },
                   else_branch = no () => (float[?,3] p) <float[3] v = {1, 2, 3}> { p = Add(t, v) }>
        y = Sub(b, x) }""",
    w=draw(3),
)

COUNTED_LOOP = parse("""(float[n] x, int64 turns) => (float[n] last, float[t,n] all) {
    first = Neg(x)
    last, all = Loop(turns, "", first) <body = turn (int64 i, bool go, float[n] s)
                                                  => (bool on, float[n] next, float[n] seen) {
        on = Identity(go)
        step = Cast<to=1>(i)
        next = Add(x, step)
        seen = Mul(s, next)
    }>
}""")

MASKED = parse(
    """(float[n,3] x) => (float[k] y, int64[2,k] at) {
        m = Greater(x, zero) at = NonZero(m) t = Transpose(at) g = GatherND(x, t) y = Exp(g) }""",
    zero=0.0,
)

CONTROL: dict[str, Case] = {
    "if by a flag": (BY_FLAG, [feeds(x=draw(n, 3), c=c) for n in (2, 5) for c in (True, False)]),
    "if by a shape, which gives a shape": (
        parse(
            """(float[n] x) => (y) {
            n = Size(x) odd = Mod(n, two) c = Cast<to=9>(odd)
            to = If(c) <then_branch = t () => (int64[2] a) { a = Constant<value_ints=[1, -1]>() },
                        else_branch = e () => (int64[2] b) { b = Constant<value_ints=[2, -1]>() }>
            y = Reshape(x, to) }""",
            two=2,
        ),
        [feeds(x=draw(n)) for n in (4, 5, 6, 7)],
    ),
    "ifs by data, nested": (nested_ifs(3), [feeds(x0=[v, v]) for v in (-1.0, 0.5, 1.5, 9.0)]),
    "a count and a loop in one branch, which the other is invalid for": (
        parse(
            """(float[n] x, float[m] z, bool c) => (float[?] y) {
            y = If(c) <
                then_branch = t () => (float[?] a) {
                    m = Greater(x, zero) kept = Compress(x, m) k = Size(kept)
                    a, unused = Loop(k, "", kept) <body = b (int64 i, bool go, float[?] s)
                            => (bool on, float[?] r, float[?] row) {
                        on = Identity(go) r = Add(s, kept) row = Neg(s) }> },
                else_branch = e () => (float[?] b) { b = Add(x, z) }> }""",
            zero=0.0,
        ),
        [
            feeds(x=[1.0, -1, 2], z=draw(2), c=True),
            feeds(x=draw(4), z=draw(4), c=False),
            feeds(x=[-1.0, -2], z=draw(3), c=True),
        ],
    ),
    "a counted loop": (COUNTED_LOOP, [feeds(x=draw(5), turns=n) for n in (1, 3, 70)]),
    "no turn": (
        parse("""(float[2] x, int64 turns, bool c) => (float[2] last, float[t,2] all) {
            last, all = Loop(turns, c, x) <body = turn (int64 i, bool go, float[2] s)
                    => (bool on, float[2] next, float[2] seen) {
                on = Identity(go) next = Neg(s) seen = Identity(next) }> }"""),
        [feeds(x=draw(2), turns=n, c=c) for n, c in [(0, True), (2, False), (-1, True), (3, True)]],
    ),
    "a loop that grows a value until its data says": (
        parse(
            """(float[n] x) => (float[?] y, float[t] sums) {
            y, sums = Loop("", yes, x) <body = turn (int64 i, bool go, float[?] s)
                    => (bool on, float[?] next, float sum) {
                top = ReduceMax(s) more = Add(top, one) next = Concat<axis=0>(s, more)
                sum = ReduceSum<keepdims=0>(next) on = Less(sum, most) }> }""",
            yes=True,
            one=1.0,
            most=60.0,
        ),
        [feeds(x=[1.0, 2]), feeds(x=[100.0])],
    ),
    "loops in loops, which swap values and slice by the turn": (
        parse(
            """(float[n] x, float[n] z) => (float[n] a, float[n] b, float[n] sums) {
            n = Size(x) w = Transpose(v)
            a, b, sums = Loop(n, "", x, z) <body = outer (int64 i, bool go, float[n] p, float[n] q)
                    => (bool on, float[n] q2, float[n] p2, float sum) {
                on = Identity(go) q2 = Identity(q) end = Unsqueeze(i, zero)
                head = Slice(x, zero, end) sum = ReduceSum<keepdims=0>(head)
                p2 = Loop(i, "", p) <body = inner (int64 j, bool again, float[n] s)
                        => (bool still, float[n] r) {
                    still = Identity(again) term = Gather(w, j) r = Add(s, term) }> }> }""",
            zero=[0],
            v=draw(1, 9),
        ),
        [feeds(x=draw(n), z=draw(n, seed=1)) for n in (4, 6)],
    ),
    "a scan in both directions along other axes": (
        parse("""(float[3] s, float[3,t] x, float[t,3] z) => (float[3] last, a, b) {
            last, a, b = Scan<num_scan_inputs=2, scan_input_axes=[-1, 0],
                    scan_input_directions=[0, 1], scan_output_axes=[1, 0],
                    scan_output_directions=[0, 1],
                    body = turn (float[3] h, float[3] p, float[3] q)
                        => (float[3] next, float[3] u, float[3] v) {
                m = Mul(h, p) next = Add(m, q) u = Tanh(next) v = Neg(q) }>(s, x, z) }"""),
        [feeds(s=draw(3), x=draw(3, t), z=draw(t, 3)) for t in (1, 4, 6)],
    ),
    "functions inside and around a branch": (
        with_function(
            with_function(
                parse("""(float[n] x, bool c) => (y) {
                    a = com.example.Maybe<slope=0.5>(x, c) d = Not(c)
                    y = If(c) <then_branch = t () => (p) { p = com.example.Maybe<slope=3.0>(a, d) },
                               else_branch = e () => (q) { q = com.example.Twice(a) }> }"""),
                "Twice (v) => (w) { w = Add(v, v) }",
            ),
            """Maybe <slope> (u, k) => (r) { h = Neg(u) r = If(k) <
                then_branch = t () => (f) { f = com.example.Twice(h) },
                else_branch = e () => (g) { g = LeakyRelu<alpha: float = @slope>(h) }> }""",
        ),
        [feeds(x=draw(6), c=c) for c in (True, False)],
    ),
}

SETTINGS: dict[str, Any] = {"most": [9], "overlap": [0.2], "least": [0.3]}

SELECTION: dict[str, Case] = {
    "a mask": (
        MASKED,
        [feeds(x=x) for x in (draw(4, 3), draw(90, 3), -np.ones((2, 3), "f"), draw(0, 3))],
    ),
    "nonzero of odd floats": (
        parse("(float[2,1,3] x) => (y) { y = NonZero(x) }"),
        [feeds(x=[[[np.nan, -0.0, 0.25]], [[0, np.inf, -3]]])],
    ),
    "compress with a short and a long condition": (
        parse("""(int32[2,4] x, bool[n] c) => (y, z) {
            y = Compress<axis=-1>(x, c) z = Compress(x, c) }"""),
        [feeds(x=draw(2, 4, dtype=np.int32), c=draw(n, dtype=np.bool_)) for n in (3, 6, 11)],
    ),
    "a predicted duration": (
        parse(
            """(float[n] x) => (y, top) {
            e = Exp(x) d = Ceil(e) total = ReduceSum<keepdims=0>(d) length = Cast<to=7>(total)
            r = Range(zero, length, one) f = Cast<to=1>(r) s = Shape(x)
            list = Unsqueeze(length, axes) shape = Concat<axis=0>(list, s)
            wide = Expand(x, shape) column = Unsqueeze(f, last) y = Mul(wide, column)
            k = Mod(list, s) top, at = TopK(x, k) }""",
            zero=0,
            one=1,
            axes=[0],
            last=[1],
        ),
        [feeds(x=draw(5, seed=seed)) for seed in range(4)],
    ),
    "suppression with all its settings": (
        suppression(", most, overlap, least", most=[40], overlap=[0.2], least=[0.3]),
        [boxes_and_scores(2, 3, 400), boxes_and_scores(1, 1, 1), boxes_and_scores(1, 2, 0)],
    ),
    "suppression of centred boxes with no threshold": (
        suppression(", most", 1, most=[2**62]),
        [boxes_and_scores(1, 2, 300)],
    ),
    **{
        f"suppression with an empty {name}": (
            suppression(", most, overlap, least", 0, **SETTINGS | {name: as_array(value)[:0]}),
            [boxes_and_scores(1, 2, 30)],
        )
        for name, value in SETTINGS.items()
    },
    "suppression that keeps nothing": (
        suppression(', most, "", least', most=[5], least=[2.0]),
        [boxes_and_scores(1, 2, 9)],
    ),
    **{
        f"unique{attributes}": (
            parse(f"(int64[n,3,2] x) => (a, b, c, d) {{ a, b, c, d = Unique{attributes}(x) }}"),
            [feeds(x=draw(n, 3, 2, dtype=np.int64) // 10) for n in (1, 40)],
        )
        for attributes in ("", "<sorted=0>", "<axis=0>", "<axis=0,sorted=0>", "<axis=-1>")
    },
}

CASES = CONTROL | SELECTION
