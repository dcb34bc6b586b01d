#!/usr/bin/env bash
# Runs a command that sees only one driver, which `./dev driver NAME` has unpacked.
# Usage: on_driver.sh NAME COMMAND [ARGUMENT...]
set -euo pipefail

driver=$(realpath "$(dirname "$0")/../..")/build-drivers/$1
vendors=$driver/etc/OpenCL/vendors
if [[ ! -d $vendors ]]; then
    echo "skipped: run ./dev driver $1"
    exit 77
fi
# Intel's needs its own libstdc++, and ONNX Runtime would load the system's first.
[[ $1 != intel ]] || export LD_PRELOAD=$driver/lib/libstdc++.so.6
unset CLFUSE_DEVICE OCL_ICD_FILENAMES
OCL_ICD_VENDORS=$vendors RUSTICL_ENABLE=${RUSTICL_ENABLE-llvmpipe} exec "${@:2}"
