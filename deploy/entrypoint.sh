# Runs nextpick with the kernels that the image holds for this processor's level of instructions.
level=$(ld.so --help | grep -o -m 1 'x86-64-v[34] (supported' | cut -d ' ' -f 1)
if [ -n "$level" ]; then
    export NUMBA_CPU_NAME="$level" NUMBA_CPU_FEATURES=
fi
exec nextpick "$@"
