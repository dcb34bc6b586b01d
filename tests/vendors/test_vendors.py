"""Plans for GPUs that are absent, and what their vendors' compilers make of the kernels."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count

import pytest

from .compilers import ROOT, Amd, Compiler, Intel, Nvidia, Phone, are_installed
from .networks import NETWORKS


@dataclass(frozen=True)
class Gpu:
    group_size: int
    local_kib: int  # less what NVIDIA's driver keeps for itself
    compiler: Compiler
    matrix: str = ""  # how its assembly spells the instructions that it has
    dot: str = ""


MALI = Phone("aarch64", ("cl_khr_subgroup_shuffle", "cl_arm_integer_dot_product_accumulate_int8"))
ADRENO = Phone("aarch64", ("cl_qcom_dot_product8",))
GPUS = {
    "rtx-2060": Gpu(1024, 47, Nvidia("sm_75"), "[HI]MMA", "IDP"),
    "rtx-4090": Gpu(1024, 47, Nvidia("sm_89"), "[HI]MMA", "IDP"),
    "h100": Gpu(1024, 226, Nvidia("sm_90a"), "[HI]G?MMA", "IDP"),
    "iris-xe": Gpu(512, 64, Intel("tgllp"), dot="dp4a"),
    "arc-a770": Gpu(1024, 64, Intel("dg2-g10"), "dpas", "dp4a"),
    "radeon-6700": Gpu(256, 64, Amd("gfx1031"), dot="v_dot4"),
    "radeon-7900": Gpu(256, 64, Amd("gfx1100"), "v_wmma", "v_dot4"),
    "mali-g610": Gpu(1024, 32, MALI, dot="arm_dot_acc"),
    "adreno-740": Gpu(1024, 32, ADRENO, dot="qcom_dot8_acc"),
}
ON_TENSOR_CORES = r"(attention, )?(mma|wgmma|lanes)\b"
needs_compilers = pytest.mark.skipif(not are_installed(), reason="run ./dev compilers")


@pytest.fixture(scope="module")
def plan(host, tmp_path_factory):
    """Gives a GPU's distinct kernels for a network: the schedule of each file of source."""
    models, plans = {}, {}

    def kernels(gpu, name, precision, *options):
        network = NETWORKS[name]
        if network.write not in models:
            models[network.write] = network.write(tmp_path_factory.mktemp(name))
        if (key := (gpu, name, precision, options)) not in plans:
            folder = tmp_path_factory.mktemp(f"{gpu}-{name}-{precision}")
            flags = "--backend=ClFuse", f"--like={gpu}", f"--precision={precision}"
            listed = host.json(
                *("plan", models[network.write], *flags, *options, *network.arguments),
                f"--dump-kernels={folder}",
                env={"OCL_ICD_VENDORS": folder},  # which has no driver
            )["kernels"]
            plans[key] = {
                file: listed[int(file.name.split("_")[1])]["schedule"]
                for file in sorted(folder.glob("*.cl"))
            }
        return plans[key]

    return kernels


@pytest.mark.parametrize("gpu", GPUS)
def test_plans_stay_within_the_device(plan, gpu):
    limits = GPUS[gpu]
    for name, network in NETWORKS.items():
        kernels = plan(gpu, name, "fp16")
        assert (
            any(each.startswith("attention") for each in kernels.values()) == network.has_attention
        )
        uses_matrices = any(re.match(ON_TENSOR_CORES, each) for each in kernels.values())
        assert uses_matrices == bool(limits.matrix) or name == "token"
        for source in (file.read_text() for file in kernels):
            assert int(re.findall(r"reqd_work_group_size\((\d+)", source)[0]) <= limits.group_size
            assert all(int(n) <= limits.local_kib << 10 for n in re.findall(r"pool\[(\d+)", source))


def test_adreno_reads_its_weights_as_images(plan):
    assert any("read_imageui" in file.read_text() for file in plan("adreno-740", "bert", "fp16"))


def test_an_absent_gpu_runs_nothing(host, tmp_path):
    model = NETWORKS["medley"].write(tmp_path)
    refusal = host("bench", model, "--backend=ClFuse", "--option=like=iris-xe", status=1)
    assert "only planned for" in refusal.stderr
    assert "arc-a770" in host("plan", model, "--like=voodoo", status=1).stderr


def complaints(gpu, kernels):
    def of_kernel(file):
        directory = file.with_suffix("")
        directory.mkdir(exist_ok=True)
        assembly, schedule = gpu.compiler.assemble(file, directory), kernels[file]
        if spills := gpu.compiler.spills_in_loops(assembly, file.read_text()):
            return f"{file} ({schedule}) spills {len(spills)} times in a loop"
        for pattern, instruction in ((ON_TENSOR_CORES, gpu.matrix), ("dot", gpu.dot)):
            if re.match(pattern, schedule) and not re.search(instruction, assembly):
                return f"{file} ({schedule}) lacks {instruction}"
        return None

    with ThreadPoolExecutor(cpu_count()) as pool:
        return [each for each in pool.map(of_kernel, kernels) if each]


@needs_compilers
@pytest.mark.parametrize("gpu", GPUS)
def test_each_kind_of_kernel_compiles_well(plan, gpu):
    """A kind is a skeleton, with its atom or its form. Later networks' kernels stand for it."""
    kinds = {}
    wanted = [("bert", "fp32"), *((name, "fp16") for name in NETWORKS)]
    for name, precision in wanted:
        for file, schedule in plan(gpu, name, precision).items():
            kind = re.match(r"(attention, )?\w+", schedule)[0], "streamed" in schedule
            kinds[kind] = file, schedule
    assert len(kinds) >= 9
    assert complaints(GPUS[gpu], dict(kinds.values())) == []


@needs_compilers
@pytest.mark.parametrize(("gpu", "schedule"), [("arc-a770", "xmx"), ("radeon-7900", "wmma")])
def test_weights_in_images_compile_well(plan, gpu, schedule):
    kernels = plan(gpu, "bert", "fp16", f"--option=schedule={schedule}", "--option=features=images")
    file = next(file for file in kernels if "read_imageui" in file.read_text())
    assert complaints(GPUS[gpu], {file: kernels[file]}) == []


@needs_compilers
@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16"])
def test_sums_that_are_split_many_ways_compile_well(plan, precision):
    kernels = plan("h100", "deep", precision)
    assert any("split 16" in schedule for schedule in kernels.values())
    assert complaints(GPUS["h100"], kernels) == []


@pytest.mark.slow
@needs_compilers
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("gpu", GPUS)
def test_every_kernel_compiles_well(plan, gpu, name, precision):
    assert complaints(GPUS[gpu], plan(gpu, name, precision)) == []


@needs_compilers
@pytest.mark.parametrize("phone", [MALI, ADRENO])
def test_a_phones_dot_product_takes_unsigned_codes_and_signed_bytes(tmp_path, phone):
    """Clang computes it as it compiles. The sum must wrap around."""
    source = tmp_path / "dot.cl"
    library = (ROOT / "opencl/codegen/library/gpu_dots.cl").read_text()
    source.write_text(library + "int f(void) { return dot_int(0xFF80017F, 0x7F80FF03, INT_MAX); }")
    products = 255 * 127 + 128 * -128 + 1 * -1 + 127 * 3
    assert f"ret i32 {products - 1 - 2**31}\n" in phone.translate(source, "-O2")


CROWDED = """
kernel __attribute__((reqd_work_group_size(64, 1, 1))) void crowded(global float16 *x, int turns)
{
    float16 sums[20];
    x += get_global_id(0);
#pragma unroll
    for (int i = 0; i < 20; i++) sums[i] = x[64 * i];
    for (int turn = 0; turn < turns; turn++)
#pragma unroll
        for (int i = 0; i < 20; i++) sums[i] = sums[i] * sums[(i + 1) % 20] + x[turn];
#pragma unroll
    for (int i = 0; i < 20; i++) x[64 * i] = sums[i];
}
"""


@needs_compilers
@pytest.mark.parametrize("gpu", ["rtx-2060", "iris-xe", "radeon-6700"])
def test_a_spill_is_seen(tmp_path, gpu):
    source = tmp_path / "crowded.cl"
    source.write_text(CROWDED)
    (complaint,) = complaints(GPUS[gpu], {source: "map"})
    assert "spills" in complaint
