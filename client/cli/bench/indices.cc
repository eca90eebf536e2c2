#include "client/cli/bench/indices.h"

#include <algorithm>
#include <random>

#include "absl/numeric/int128.h"
#include "absl/random/zipf_distribution.h"
#include "core/base/status.h"
#include "core/tensor/memory_pool.h"

namespace tensorops::cli {

absl::StatusOr<IndexBatches> IndexBatches::Draw(const BenchArguments& arguments,
                                                const Dims& shape) {
  const int64_t rows = arguments.rows;
  const int64_t wanted = 4 * std::clamp<int64_t>(rows, 1 << 14, 1 << 22);
  Dims all_shape = shape;
  all_shape.insert(all_shape.begin(), std::max<int64_t>(wanted / ElementCount(shape), 4));
  ASSIGN_OR_RETURN(const Tensor all, Tensor::Allocate({Dtype::kI64, all_shape}, DefaultPool()));

  std::mt19937_64 random(arguments.seed);
  std::uniform_int_distribution<int64_t> any_row(0, rows - 1);
  // Maps a popularity rank to a row, so that popular rows lie all over the table, as in a real one.
  // The factor is a prime above any row count, so no two ranks share a row.
  const auto spread = [rows](int64_t rank) {
    return static_cast<int64_t>(absl::uint128(rank) * ((uint64_t{1} << 61) - 1) % rows);
  };
  const absl::Span<int64_t> indices = all.span<int64_t>();
  if (arguments.distribution == "uniform" || rows == 1) {
    std::ranges::generate(indices, [&] { return any_row(random); });
  } else if (arguments.distribution == "zipf") {
    absl::zipf_distribution<int64_t> rank(rows - 1, arguments.zipf_exponent);
    std::ranges::generate(indices, [&] { return spread(rank(random)); });
  } else {
    std::bernoulli_distribution hot(arguments.hot_fraction);
    std::uniform_int_distribution<int64_t> rank(0, std::min(arguments.hot_rows, rows) - 1);
    std::ranges::generate(indices,
                          [&] { return hot(random) ? spread(rank(random)) : any_row(random); });
  }
  return IndexBatches(all);
}

Tensor IndexBatches::operator[](int64_t batch) const {
  Layout layout = Layout::RowMajor(DimSpan(all_.shape()).subspan(1));
  layout.offset = batch * all_.layout().strides[0];
  return all_.View(layout);
}

}  // namespace tensorops::cli
