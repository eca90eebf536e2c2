#include "client/cli/format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"
#include "core/engines/copy/copy.h"

namespace tensorops::cli {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kEdge = 3;

// The shortest text that reads back as the same value.
template <typename T>
std::string FormatReal(T value, bool json) {
  if (std::isnan(value)) return json ? "\"NaN\"" : "nan";
  if (json && std::isinf(value)) return value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  if (json && value == 0 && std::signbit(value)) return "-0.0";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

// JSON's readers take every number as a double, so there an f32 is written as one.
std::string FormatFloat(double value, Dtype dtype, bool json) {
  const bool wide = json || dtype == Dtype::kF64 || dtype == Dtype::kC128;
  return wide ? FormatReal(value, json) : FormatReal(static_cast<float>(value), json);
}

// Formats the element at a position of a row-major tensor. It converts a block of elements at a
// time to a 64-bit dtype.
class ElementFormatter {
 public:
  ElementFormatter(const Tensor& tensor, bool json) : tensor_(tensor), json_(json) {}

  std::string operator()(int64_t position) {
    const Dtype dtype = tensor_.dtype();
    switch (KindOf(dtype)) {
      case DtypeKind::kBool:
        return At<int64_t>(Dtype::kI64, position) != 0 ? "true" : "false";
      case DtypeKind::kSigned:
        return absl::StrCat(At<int64_t>(Dtype::kI64, position));
      case DtypeKind::kUnsigned:
        return absl::StrCat(At<uint64_t>(Dtype::kU64, position));
      case DtypeKind::kFloat:
        return FormatFloat(At<double>(Dtype::kF64, position), dtype, json_);
      case DtypeKind::kComplex:
        break;
    }
    const auto parts = At<std::array<double, 2>>(Dtype::kC128, position);
    const std::string real = FormatFloat(parts[0], dtype, json_);
    const std::string imaginary = FormatFloat(parts[1], dtype, json_);
    if (json_) return absl::StrCat("[", real, ", ", imaginary, "]");
    return absl::StrCat(real, imaginary[0] == '-' ? "" : "+", imaginary, "j");
  }

 private:
  static constexpr int64_t kBlock = 512;

  template <typename T>
  T At(Dtype wide, int64_t position) {
    if (const int64_t start = position - position % kBlock; start != start_) {
      start_ = start;
      Layout run = Layout::RowMajor({std::min(kBlock, tensor_.element_count() - start)});
      const Tensor target(wide, run, BorrowBuffer(block_.data(), sizeof(block_)));
      run.offset = tensor_.layout().offset + start;
      // Widening allocates nothing, and cannot fail.
      CopyInto(target, tensor_.View(run)).IgnoreError();
    }
    T value{};
    std::memcpy(&value, &block_[position % kBlock * sizeof(T)], sizeof(T));
    return value;
  }

  const Tensor& tensor_;
  const bool json_;
  int64_t start_ = -1;
  alignas(double) std::array<std::byte, kBlock * SizeOf(Dtype::kC128)> block_{};
};

struct ListStyle {
  bool one_line = false;
  bool edges_only = false;
  absl::FunctionRef<std::string(int64_t)> element;
};

void AppendList(const Layout& layout, int dim, int64_t offset, const ListStyle& style,
                std::string& out) {
  if (dim == layout.rank()) {
    out += style.element(offset);
    return;
  }
  const int inner = layout.rank() - dim - 1;
  const std::string separator =
      style.one_line || inner == 0
          ? ", "
          : absl::StrCat(inner == 1 ? ",\n" : ",\n\n", std::string(dim + 1, ' '));
  const int64_t size = layout.shape[dim];
  out += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) out += separator;
    if (style.edges_only && i == kEdge && size > 2 * kEdge) {
      out += "..." + separator;
      i = size - kEdge;
    }
    AppendList(layout, dim + 1, offset + i * layout.strides[dim], style, out);
  }
  out += ']';
}

std::string FormatLists(const Tensor& tensor, const ListStyle& style) {
  // An empty tensor's other sizes may be huge, so its nested lists are not written out.
  if (tensor.element_count() == 0) return "[]";
  std::string out;
  AppendList(Layout::RowMajor(tensor.shape()), 0, 0, style, out);
  return out;
}

}  // namespace

std::string FormatArray(const Tensor& tensor) {
  size_t width = 0;
  ElementFormatter format(tensor, /*json=*/false);
  const auto padded = [&](int64_t position) {
    const std::string text = format(position);
    width = std::max(width, text.size());
    return std::string(tensor.rank() > 1 ? width - text.size() : 0, ' ') + text;
  };
  const ListStyle style{.edges_only = tensor.element_count() > kMostShownWhole, .element = padded};
  FormatLists(tensor, style);  // A first pass, to find the widest element.
  return FormatLists(tensor, style);
}

std::string FormatJsonArray(const Tensor& tensor) {
  ElementFormatter format(tensor, /*json=*/true);
  const auto element = [&](int64_t position) { return format(position); };
  return FormatLists(tensor, {.one_line = true, .element = element});
}

std::string FormatJsonMembers(absl::string_view name, const TensorType& type) {
  return absl::StrCat(R"("name": )", QuoteJson(name), R"(, "dtype": ")", NameOf(type.dtype),
                      R"(", "shape": [)", absl::StrJoin(type.shape, ", "), "]");
}

std::string FormatJsonAttributes(const Attributes& attributes) {
  const auto member = [](std::string* out, const auto& attribute) {
    absl::StrAppend(out, QuoteJson(attribute.first), ": ", attribute.second);
  };
  return absl::StrCat("{", absl::StrJoin(attributes, ", ", member), "}");
}

}  // namespace tensorops::cli
