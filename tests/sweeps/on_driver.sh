#!/usr/bin/env bash
# Runs a command that sees only one driver, which `./dev driver NAME` has unpacked.
# Usage: on_driver.sh NAME COMMAND [ARGUMENT...]
set -euo pipefail

vendors=$(realpath "$(dirname "$0")/../..")/build-drivers/$1/etc/OpenCL/vendors
if [[ ! -d $vendors ]]; then
    echo "skipped: run ./dev driver $1"
    exit 77
fi
unset CLFUSE_DEVICE OCL_ICD_FILENAMES
OCL_ICD_VENDORS=$vendors RUSTICL_ENABLE=${RUSTICL_ENABLE-llvmpipe} exec "${@:2}"
