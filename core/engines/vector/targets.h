// Include before Highway. Each vector file is compiled once for each target named here, and the
// best one that the processor has is chosen at run time. More targets would only slow the build.
#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_SCALAR))
// The fallback is plain code. Highway's emulated vectors would take as long to build as real ones.
#define HWY_BROKEN_EMU128 1
