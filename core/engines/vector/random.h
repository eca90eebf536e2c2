// Random values that are a function of a seed and a position, so any thread can make any of them.
#pragma once

#include <cstdint>

namespace tensorops {

// Uniform over all 64-bit values.
void RandomBits(uint64_t* values, uint64_t seed, uint64_t first_position, int64_t count);

// shift + scale * x, for x uniform in [0, 1) or standard normal. The same bits on every machine.
// Uniform values are then clamped.
void RandomUniform(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                   double shift, double scale, double least, double most);
void RandomNormal(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                  double shift, double scale);

}  // namespace tensorops
