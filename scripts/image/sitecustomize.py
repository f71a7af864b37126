"""Python runs this at each start in the Docker image, so that the kernels compiled into it fit other machines too.

numba keys its cache by the exact processor, unless it is named a family. One outside the family compiles its own.
"""

import os

# What x86-64-v3 adds to the first x86-64, by Linux's names.
X86_64_V3 = {"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"}
X86_64_V3 |= {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave"}


def family(machine: str, cpuinfo: str = "/proc/cpuinfo") -> str | None:
    if machine != "x86_64":
        return "generic"
    with open(cpuinfo) as lines:  # noqa: PTH123 (pathlib is slow to import)
        flags = next((line.split() for line in lines if line.startswith("flags")), [])
    return "x86-64-v3" if X86_64_V3.issubset(flags) else None


if __name__ == "sitecustomize" and "NUMBA_CPU_NAME" not in os.environ and (name := family(os.uname().machine)):
    os.environ |= {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": ""}
