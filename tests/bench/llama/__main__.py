"""Times llama.cpp's own llama-bench on clfuse and on a peer, one after the other.

A model's figures count only if clfuse's logits on that file are about as near to the exact ones as
the peer's are. Backends round activations, and drawn weights amplify that from layer to layer: two
right backends differ by a tenth after 32 layers, so neither can be the other's reference.
"""

import json
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.ggml.library import LLAMA, build_converse

from .contestants import Contestant
from .exact import exact_logits
from .models import shape_of, write_model
from .report import Results, lines, plot

SHORTEST_PROMPT = 16
STEPS = 3  # tokens that converse.c decodes after its prompt
MARGIN = 1.5  # over the peer's error, which varies by a fifth from token to token
LEAST_TOLERANCE = 0.005  # for activations in halves, which a peer may leave unrounded


def parse_arguments(words: list[str] | None) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    backend = LLAMA.parent / "build/adapters/ggml/libggml-clfuse.so"
    parser.add_argument("--llama", type=Path, default=LLAMA, help="with bin/ and source/")
    parser.add_argument("--backend", type=Path, default=backend)
    parser.add_argument("--peer", type=Path, help="such as libggml-cuda.so; else the CPU backend")
    parser.add_argument("--models", default="1b-q4_0,1b-q4_k,1b-f16,8b-q4_0,8b-q4_k")
    parser.add_argument("--prompt", type=int, default=512, help="tokens; 0 to time only decoding")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--depths", default="0,4096")
    parser.add_argument("--portable", action="store_true", help="also decode under schedule=local")
    parser.add_argument("--memory", action="store_true", help="also weigh, with nvidia-smi")
    parser.add_argument("--jobs", type=int, default=1, help="checks that run at once")
    parser.add_argument("--output", type=Path, default=Path("build-bench-llama"))
    parser.add_argument("--plot", action="store_true", help="only draw the results that are there")
    return parser.parse_args(words)


def differences(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The relative L2 error of each row."""
    return np.asarray(np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1))


def tolerance_for(exact: np.ndarray, theirs: np.ndarray) -> float:
    tolerance = max(MARGIN * float(differences(theirs, exact).max()), LEAST_TOLERANCE)
    if not differences(exact[:-1], exact[1:]).min() > 3 * tolerance:
        raise RuntimeError(f"a tolerance of {tolerance:.3g} would not tell tokens apart")
    return tolerance


def reference(model: Path, lengths: list[int]) -> np.ndarray:
    """The exact logits after each prompt and its next tokens. They take minutes, so are kept."""
    saved = model.with_name(f"{model.stem}-exact-{'-'.join(map(str, lengths))}.npy")
    if not saved.exists():
        positions = [length - 1 + step for length in lengths for step in range(1 + STEPS)]
        np.save(saved, exact_logits(model, shape_of(model.stem), positions))
    return np.asarray(np.load(saved))


def check(arguments: Namespace, contestants: list[Contestant], model: Path) -> dict[str, float]:
    """Each one's worst error. This also fills the program caches."""
    converse = arguments.output.resolve() / "converse"
    depths = map(int, arguments.depths.split(","))
    lengths = [max(depth + arguments.prompt, SHORTEST_PROMPT) for depth in depths]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = [
            pool.submit(each.run, converse, "read", model, length)
            for each in contestants
            for length in lengths
        ]
        exact = reference(model, lengths)
    written = np.frombuffer(b"".join(run.result() for run in runs), np.float32)
    logits = written.reshape(len(contestants), *exact.shape)
    tolerance = tolerance_for(exact, logits[0])
    errors = {}
    for each, own in zip(contestants, logits, strict=True):
        error = errors[each.name] = float(differences(own, exact).max())
        if not error <= tolerance:
            raise RuntimeError(f"{each.name}: {model.stem} is off by {error:.3g} > {tolerance:.3g}")
    return errors


def measure(arguments: Namespace, contestant: Contestant, model: Path) -> dict[str, float]:
    prompt = 0 if contestant.options else arguments.prompt
    figures = contestant.rates(model, "-p", prompt, "-n", arguments.tokens, "-d", arguments.depths)
    if contestant.options:
        return figures
    figures["first token"] = min(contestant.first_token(model) for _ in range(2))  # once warm
    if arguments.memory:
        depth = max(map(int, arguments.depths.split(",")))
        figures["MiB"] = contestant.peak_mebibytes(model, prompt, depth)
    return figures


def main(words: list[str] | None = None) -> Results:
    arguments = parse_arguments(words)
    folder = arguments.output.resolve()
    saved = folder / "results.json"
    results: Results = json.loads(saved.read_bytes()) if saved.exists() else {}
    if arguments.plot:
        plot(results, folder / "plot.png")
        return results
    folder.mkdir(parents=True, exist_ok=True)
    build_converse(arguments.llama.resolve(), folder)
    programs, backend = arguments.llama.resolve() / "bin", arguments.backend.resolve()
    peer = arguments.peer and arguments.peer.resolve()
    contestants = [
        Contestant(peer.stem.removeprefix("lib") if peer else "ggml-cpu", programs, peer),
        Contestant("clfuse", programs, backend),
    ]
    if arguments.portable:
        contestants.append(Contestant("clfuse, portable", programs, backend, "schedule=local"))
    for name in arguments.models.split(","):
        model = folder / f"{name}.gguf"
        if not model.exists():
            write_model(name, model.with_suffix(".part"))
            model.with_suffix(".part").rename(model)
        errors = check(arguments, contestants, model)
        results[name] = {each.name: measure(arguments, each, model) for each in contestants}
        for contestant, error in errors.items():
            results[name][contestant]["error"] = error
        saved.write_text(json.dumps(results, indent=1))
    print("\n".join(lines(results)))
    return results


if __name__ == "__main__":
    main()
