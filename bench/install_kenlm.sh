#!/usr/bin/env bash
# Installs KenLM into the active environment. The C++ in its source package is too old for this
# Python, so Cython generates it again. An argument such as -O0 builds it sooner, but not for timing.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

python -m pip install --quiet cython setuptools
python -m pip download --quiet --no-deps --no-build-isolation --no-binary kenlm kenlm
tar xf kenlm-*.tar.gz --strip-components 1
# The module holds all that it needs, so the further build of a shared library is left out.
sed -i -e '/cmdclass=/d' -e "s/'-O3'/'${1:--O3}', '-g0'/" setup.py
python -m cython --cplus python/kenlm.pyx
python -m pip install --quiet --no-build-isolation .
