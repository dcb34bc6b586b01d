"""The vendors' offline compilers, as `./dev compilers` leaves them. Each gives assembly."""

import os
import re
import subprocess
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from shutil import which

ROOT = Path(__file__).resolve().parents[2]
OCLOC = ROOT / "build-drivers/ocloc/usr"
CUDA = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin"
CLANG = "clang-19", "-x", "cl", "-O3", "-w", "-S"


def are_installed() -> bool:
    return OCLOC.exists() and CUDA.exists() and which(CLANG[0]) is not None


def run(*command: str | Path, cwd: Path, **variables: str) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed in {cwd}:\n{done.stderr or done.stdout}")
    return done.stdout


def language(source: Path, newest: str) -> str:
    """As opencl/runtime/build.c chooses it."""
    is_newer = re.search("shuffle_xor|#define HAS_BYTE_DOT", source.read_text())
    return f"-cl-std={newest if is_newer else 'CL1.2'}"


def linking(*libraries: Path) -> Iterator[str]:
    for library in libraries:
        yield from ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(library))


@dataclass(frozen=True)
class Compiler:
    chip: str
    # Patterns for a line of its assembly. The first two capture a label. The third is the
    # compiler's own mark of a spill, and the fourth any access to a work-item's memory.
    label = jump = spill = private = ""

    def assemble(self, source: Path, directory: Path) -> str:
        raise NotImplementedError

    def spills_in_loops(self, assembly: str, source: str) -> list[str]:
        """A loop runs from a label to a jump back to it. Carried sums lie in memory by design."""
        pattern = self.spill if "volatile float" in source else f"{self.spill}|{self.private}"
        lines, labels = assembly.splitlines(), dict[str, int]()
        looped = set[int]()
        for number, line in enumerate(lines):
            if found := re.match(self.label, line):
                labels[found[1]] = number
            elif (found := re.search(self.jump, line)) and found[1] in labels:
                looped.update(range(labels[found[1]], number))
        return [lines[number] for number in sorted(looped) if re.search(pattern, lines[number])]


class Intel(Compiler):
    label = r"(\w+):"
    jump = r"\b(?:jmpi|while|goto\.b)\b.*?(\w+)\s*(?://.*)?$"
    spill = private = r"\bsend.*//.*\b(spill|fill)\b"

    def assemble(self, source: Path, directory: Path) -> str:
        # Debian 12's ocloc has these extensions, but leaves it to the driver to announce them.
        extensions = "intel_subgroup_local_block_io", "intel_subgroup_matrix_multiply_accumulate"
        claims = [f"-Dcl_{name}" for name in (*extensions, "khr_integer_dot_product")]
        (libraries,) = OCLOC.glob("lib/*-linux-gnu")
        run(
            *(OCLOC / "bin/ocloc", "compile", "-device", self.chip, "-file", source),
            *("-options", " ".join(["-w", language(source, "CL3.0"), *claims])),
            cwd=directory,
            LD_LIBRARY_PATH=str(libraries),
            MALLOC_PERTURB_="0",  # ocloc 22.43 aborts under some of the values that Meson draws
            IGC_ShaderDumpEnable="1",
            IGC_DumpToCustomDir=str(directory),
        )
        # After a spill it tries again, and the last attempt is the one that it keeps.
        assembly = max(directory.rglob("*entry*.asm"), key=os.path.getmtime).read_text()
        if re.search(r"\bcalla\b", assembly):
            raise RuntimeError(f"{source} calls a function that the compiler lacks")
        return assembly


class Amd(Compiler):
    label = r"(\.LBB\w+):"
    jump = r"s_c?branch\w*\s+(\S+)"
    spill = r"Folded (Spill|Reload)"
    private = r"scratch_|buffer_(load|store)_(?!format)"  # with a format, it reads an image

    def assemble(self, source: Path, directory: Path) -> str:
        (folder,) = Path("/usr/lib").glob("*/amdgcn/bitcode")
        # Debian 12's libraries know no chip after RDNA 2, but for mathematics RDNA 3 is the same.
        settings = ["isa_version_1030", "abi_version_400", "wavefrontsize64_off", "daz_opt_off"]
        settings += ["finite_only_off", "unsafe_math_off", "correctly_rounded_sqrt_off"]
        names = "opencl", "ocml", "ockl", *(f"oclc_{setting}" for setting in settings)
        return run(
            *(
                *CLANG,
                language(source, "CL2.0"),
                "-target",
                "amdgcn-amd-amdhsa",
                f"-mcpu={self.chip}",
            ),
            *("-nogpulib", "-mcode-object-version=4", source, "-o", "-"),
            *linking(*(folder / f"{name}.bc" for name in names)),
            cwd=directory,
        )


class Nvidia(Compiler):
    """Clang stands in for the driver's front end, whose own counts of registers differ by a few."""

    label = r"(\.L_x_\d+):"
    jump = r"\bBRA\b.*\((\.L_x_\d+)\)"
    spill = r"SpillRefill"
    private = r"\b(STL|LDL)\b"

    def edited(self, ptx: str, source: str) -> str:
        """As opencl/runtime/ptx.h says, and with the work-group's size, which Clang leaves out."""
        size = re.findall(r"reqd_work_group_size\((\d+)", source)[0]
        directives = "\n".join([f".reqntid {size}", *re.findall(r"//\^(.*)", ptx)])
        ptx = re.sub(r"(\.entry [^{]*)\{", rf"\1{directives}\n{{", ptx.replace("//@", ""))
        return re.sub(r"\.version.*\n\.target.*", f".version 8.4\n.target {self.chip}", ptx)

    def assemble(self, source: Path, directory: Path) -> str:
        ptx = run(
            *(*CLANG, "-cl-std=CL1.2", "-target", "nvptx64--nvidiacl", "-march=sm_75"),
            *("-Dasm=__asm__", "--cuda-path=none", source, "-o", "-"),
            *linking(Path("/usr/lib/clc/nvptx64--nvidiacl.bc")),
            cwd=directory,
        )
        (directory / "kernel.ptx").write_text(self.edited(ptx, source.read_text()))
        run(CUDA / "ptxas", f"-arch={self.chip}", "kernel.ptx", "-o", "kernel.cubin", cwd=directory)
        return run(CUDA / "nvdisasm", "--print-code", "kernel.cubin", cwd=directory)


@dataclass(frozen=True)
class Phone(Compiler):
    """Arm's and Qualcomm's compilers cannot be had, so Clang only checks the language."""

    extensions: tuple[str, ...]

    def translate(self, source: Path, level: str) -> str:
        return run(
            *(*CLANG, level, language(source, "CL3.0"), "-target", self.chip, "-emit-llvm"),
            *("-Xclang", "-cl-ext=+__opencl_c_images"),
            *(f"-D{extension}" for extension in self.extensions),
            *("-include", Path(__file__).with_name("phones.cl"), source, "-o", "-"),
            cwd=source.parent,
        )

    def assemble(self, source: Path, directory: Path) -> str:
        return self.translate(source, "-O0")

    def spills_in_loops(self, assembly: str, source: str) -> list[str]:
        return []
