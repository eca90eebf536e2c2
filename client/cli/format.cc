#include "client/cli/format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/files/json.h"
#include "core/kernels/copy.h"

namespace tensorops::cli {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kEdge = 3;

template <typename T>
T ElementAs(Dtype dtype, const Tensor& tensor, int64_t offset) {
  T value{};
  // Converting one element allocates nothing, and cannot fail.
  Layout scalar = Layout::RowMajor({});
  const Tensor target(dtype, scalar, BorrowBuffer(&value, sizeof(value)));
  scalar.offset = offset;
  CopyInto(target, tensor.View(scalar)).IgnoreError();
  return value;
}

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

std::string FormatElement(const Tensor& tensor, int64_t offset, bool json) {
  switch (KindOf(tensor.dtype())) {
    case DtypeKind::kBool:
      return ElementAs<int64_t>(Dtype::kI64, tensor, offset) != 0 ? "true" : "false";
    case DtypeKind::kSigned:
      return absl::StrCat(ElementAs<int64_t>(Dtype::kI64, tensor, offset));
    case DtypeKind::kUnsigned:
      return absl::StrCat(ElementAs<uint64_t>(Dtype::kU64, tensor, offset));
    case DtypeKind::kFloat:
      return FormatFloat(ElementAs<double>(Dtype::kF64, tensor, offset), tensor.dtype(), json);
    case DtypeKind::kComplex:
      break;
  }
  const auto parts = ElementAs<std::array<double, 2>>(Dtype::kC128, tensor, offset);
  const std::string real = FormatFloat(parts[0], tensor.dtype(), json);
  const std::string imaginary = FormatFloat(parts[1], tensor.dtype(), json);
  if (json) return absl::StrCat("[", real, ", ", imaginary, "]");
  return absl::StrCat(real, imaginary[0] == '-' ? "" : "+", imaginary, "j");
}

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
  // An empty tensor's other sizes may be huge.
  if (tensor.element_count() == 0) return "[]";
  std::string out;
  AppendList(tensor.layout(), 0, tensor.layout().offset, style, out);
  return out;
}

}  // namespace

std::string FormatArray(const Tensor& tensor) {
  size_t width = 0;
  const auto padded = [&](int64_t offset) {
    const std::string text = FormatElement(tensor, offset, /*json=*/false);
    width = std::max(width, text.size());
    return std::string(tensor.rank() > 1 ? width - text.size() : 0, ' ') + text;
  };
  const ListStyle style{.edges_only = tensor.element_count() > kMostShownWhole, .element = padded};
  FormatLists(tensor, style);  // Finds the width.
  return FormatLists(tensor, style);
}

std::string FormatJsonArray(const Tensor& tensor) {
  const auto element = [&](int64_t offset) { return FormatElement(tensor, offset, /*json=*/true); };
  return FormatLists(tensor, {.one_line = true, .element = element});
}

std::string FormatJsonMembers(absl::string_view name, const TensorType& type) {
  return absl::StrCat(R"("name": )", files::QuoteJson(name), R"(, "dtype": ")", NameOf(type.dtype),
                      R"(", "shape": [)", absl::StrJoin(type.shape, ", "), "]");
}

std::string FormatBytes(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

std::string FormatTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  return absl::StrJoin(rows, "\n", [&](std::string* out, const std::vector<std::string>& row) {
    for (size_t i = 0; i < row.size(); ++i) {
      out->append(row[i]).append(widths[i] - row[i].size() + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(out);
  });
}

std::string Printable(absl::string_view text) {
  std::string out;
  for (const char c : text) {
    out += absl::ascii_iscntrl(c) ? absl::StrFormat("\\x%02x", c) : std::string(1, c);
  }
  return out;
}

void PrintLine(absl::string_view text) { absl::PrintF("%s\n", text); }

}  // namespace tensorops::cli
