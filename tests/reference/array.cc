#include "tests/reference/array.h"

#include <algorithm>
#include <cstdlib>

namespace tensorops::reference {

std::vector<Dims> IndexSpace(const Dims& shape) {
  std::vector<Dims> indices(ElementCount(shape));
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = IndexAt(i, shape);
  return indices;
}

bool InBounds(const Dims& index, const Dims& shape) {
  return std::equal(index.begin(), index.end(), shape.begin(), shape.end(),
                    [](int64_t i, int64_t size) { return 0 <= i && i < size; });
}

int64_t PositionOf(const Dims& index, const Dims& shape) {
  if (!InBounds(index, shape)) std::abort();
  int64_t position = 0;
  for (size_t d = 0; d < shape.size(); ++d) position = position * shape[d] + index[d];
  return position;
}

Dims IndexAt(int64_t position, const Dims& shape) {
  Dims index(shape.size());
  for (size_t d = shape.size(); d-- > 0; position /= shape[d]) index[d] = position % shape[d];
  return index;
}

Dims Axes(int64_t rank, const Dims& except) {
  Dims axes;
  for (int64_t d = 0; d < rank; ++d) {
    if (!std::ranges::contains(except, d)) axes.push_back(d);
  }
  return axes;
}

Dims Pick(const Dims& values, const Dims& positions) {
  Dims picked;
  for (const int64_t position : positions) picked.push_back(values.at(position));
  return picked;
}

Dims Part(const Dims& values, int64_t begin, int64_t end) {
  return {values.begin() + begin, values.begin() + std::min<int64_t>(end, std::ssize(values))};
}

Dims Concatenate(Dims a, const Dims& b, const Dims& c) {
  for (const int64_t value : b) a.push_back(value);
  for (const int64_t value : c) a.push_back(value);
  return a;
}

Dims OrDefault(const Dims& list, int64_t rank, int64_t value) {
  return list.empty() ? Dims(rank, value) : list;
}

Array Array::Filled(const Dims& shape, const Scalar& value) {
  return {value.dtype, shape, std::vector<Scalar>(ElementCount(shape), value)};
}

const Scalar& Array::Broadcast(const Dims& index) const {
  Dims own = Part(index, std::ssize(index) - rank());
  for (int64_t d = 0; d < rank(); ++d) {
    if (shape[d] == 1) own[d] = 0;
  }
  return (*this)[own];
}

std::string ToString(const Array& array) {
  constexpr size_t kMostShown = 48;
  std::string text = tensorops::ToString(array.type()) + " {";
  for (size_t i = 0; i < std::min(array.values.size(), kMostShown); ++i) {
    if (i > 0) text += ", ";
    text += ToString(array.values[i]);
  }
  return text + (array.values.size() > kMostShown ? ", ...}" : "}");
}

}  // namespace tensorops::reference
