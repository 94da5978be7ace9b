# shellcheck shell=bash disable=SC2034,SC2154,SC1091
# The pages build against an installed auxflow, for which the staged one stands in.
export PKG_CONFIG_LIBDIR=$STAGED_LIBDIR/pkgconfig PKG_CONFIG_SYSROOT_DIR=$STAGE
export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
cc() {
	command cc ${SANITIZERS:+"$SANITIZERS"} "$@" -Wl,-rpath,"$STAGED_LIBDIR"
}
