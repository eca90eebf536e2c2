// Random values that are a function of a seed and a position, so any thread can make any of them.
#pragma once

#include <cstdint>

namespace tensorops {

// Writes values that are uniform over all 64-bit integers.
void RandomBits(uint64_t* values, uint64_t seed, uint64_t first_position, int64_t count);

// These write shift + scale * x, for x uniform in [0, 1) or standard normal, with the same bits on
// every machine. Uniform values are then clamped to [least, most].
void RandomUniform(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                   double shift, double scale, double least, double most);
void RandomNormal(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                  double shift, double scale);

}  // namespace tensorops
