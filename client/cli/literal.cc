#include "client/cli/literal.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {
namespace {

constexpr size_t kMaxDepth = 64;
constexpr absl::string_view kSeparators = ", \t\r\n";

std::optional<Dtype> ConsumeDtype(absl::string_view& text) {
  const size_t colon = text.find(':');
  if (colon == absl::string_view::npos) return std::nullopt;
  const std::optional<Dtype> dtype = DtypeNamed(absl::AsciiStrToLower(text.substr(0, colon)));
  if (dtype) text.remove_prefix(colon + 1);
  return dtype;
}

bool IsBool(absl::string_view word) {
  return absl::EqualsIgnoreCase(word, "true") || absl::EqualsIgnoreCase(word, "false");
}

bool IsWhole(absl::string_view word) {
  if (word.find_first_of("+-") == 0) word.remove_prefix(1);
  return !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit);
}

// Finds the shape of nested lists, and their words in row-major order.
class ListReader {
 public:
  Dims shape;
  std::vector<absl::string_view> words;

  absl::Status Read(absl::string_view text) {
    text_ = text;
    RETURN_IF_ERROR(Item(0));
    if (!absl::StripAsciiWhitespace(text_).empty()) return Expected("nothing more");
    if (word_depth_.value_or(shape.size()) != shape.size()) return Ragged();
    return absl::OkStatus();
  }

 private:
  bool Skip(absl::string_view token) {
    text_ = absl::StripLeadingAsciiWhitespace(text_);
    return absl::ConsumePrefix(&text_, token);
  }

  absl::Status Expected(absl::string_view what) const {
    if (text_.empty()) return InvalidArgument("expected ", what, " at its end");
    return InvalidArgument("expected ", what, " at ", Quoted(text_.substr(0, 20)));
  }

  static absl::Status Ragged() { return InvalidArgument("its lists differ in length or depth"); }

  absl::Status Item(size_t depth) {
    if (Skip("[")) return List(depth);
    const absl::string_view word = text_.substr(0, text_.find_first_of("[], \t\r\n"));
    if (double number = 0; !IsBool(word) && !absl::SimpleAtod(word, &number)) {
      return Expected("a number");
    }
    if (word_depth_.value_or(depth) != depth) return Ragged();
    word_depth_ = depth;
    words.push_back(word);
    text_.remove_prefix(word.size());
    return absl::OkStatus();
  }

  absl::Status List(size_t depth) {
    if (depth == kMaxDepth) return InvalidArgument("it has more than ", kMaxDepth, " dimensions");
    if (depth == shape.size()) shape.push_back(-1);
    int64_t count = 0;
    // NumPy prints its lists with no commas. A mix, as in "1,5 2,5", could mean several things.
    int64_t commas = 0;
    for (; !Skip("]"); ++count) {
      if (text_.empty()) return Expected("\"]\"");
      if (commas != 0 && commas != count) {
        return InvalidArgument("a list has commas between only some of its values");
      }
      RETURN_IF_ERROR(Item(depth + 1));
      if (Skip(",")) ++commas;
    }
    if (shape[depth] >= 0 && shape[depth] != count) return Ragged();
    shape[depth] = count;
    return absl::OkStatus();
  }

  absl::string_view text_;
  std::optional<size_t> word_depth_;
};

// A number in decimal notation as "-1200", or nothing if it has a fraction or is written otherwise.
// Integers never pass through a double, which would round the large ones.
std::optional<std::string> AsInteger(absl::string_view word) {
  constexpr int kMostZeros = 400;  // No dtype holds a number with more.
  if (IsBool(word)) return absl::EqualsIgnoreCase(word, "true") ? "1" : "0";
  const absl::string_view sign = word.front() == '-' ? "-" : "";
  if (word.find_first_of("+-") == 0) word.remove_prefix(1);
  const size_t mark = word.find_first_of("eE");
  int exponent = 0;
  if (mark != absl::string_view::npos && !absl::SimpleAtoi(word.substr(mark + 1), &exponent)) {
    return std::nullopt;
  }
  const std::pair<std::string, std::string> parts = absl::StrSplit(word.substr(0, mark), '.');
  std::string digits = parts.first + parts.second;
  if (!IsWhole(digits)) return std::nullopt;
  int64_t zeros = exponent - std::ssize(parts.second);
  for (; digits.ends_with('0'); ++zeros) digits.pop_back();
  if (digits.empty()) return "0";
  if (zeros < 0 || zeros > kMostZeros) return std::nullopt;
  return absl::StrCat(sign, digits.substr(digits.find_first_not_of('0')), std::string(zeros, '0'));
}

template <typename T>
absl::StatusOr<T> ParseInteger(absl::string_view word, Dtype dtype) {
  T value = 0;
  if (absl::SimpleAtoi(word, &value)) return value;
  const std::optional<std::string> integer = AsInteger(word);
  if (integer && absl::SimpleAtoi(*integer, &value)) return value;
  return InvalidArgument(word, " does not fit ", NameOf(dtype),
                         integer ? "" : ", which takes whole decimal numbers");
}

absl::StatusOr<double> ParseReal(absl::string_view word, Dtype dtype) {
  double value = 0;
  if (!absl::SimpleAtod(word, &value)) return absl::EqualsIgnoreCase(word, "true") ? 1 : 0;
  const bool has_digits = std::ranges::any_of(word, absl::ascii_isdigit);
  if (std::isinf(value) && has_digits)
    return InvalidArgument(word, " does not fit ", NameOf(dtype));
  return value;
}

absl::StatusOr<Tensor> Build(const ListReader& list, Dtype dtype) {
  v1::Tensor message;
  wire::EncodeType({dtype, list.shape}, message);
  const DtypeKind kind = KindOf(dtype);
  for (const absl::string_view word : list.words) {
    if (kind == DtypeKind::kFloat || kind == DtypeKind::kComplex) {
      ASSIGN_OR_RETURN(const double value, ParseReal(word, dtype));
      message.add_floats(value);
      if (kind == DtypeKind::kComplex) message.add_floats(0);
    } else if (dtype == Dtype::kU64) {
      ASSIGN_OR_RETURN(const uint64_t value, ParseInteger<uint64_t>(word, dtype));
      message.mutable_data()->append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else {
      ASSIGN_OR_RETURN(const int64_t value, ParseInteger<int64_t>(word, dtype));
      message.add_ints(value);
    }
  }
  return wire::DecodeTensor(message, DefaultPool());
}

// Only a dtype that the user chose may round an integer.
absl::StatusOr<Dtype> NaturalDtype(const std::vector<absl::string_view>& words) {
  if (std::ranges::all_of(words, IsWhole)) return Dtype::kI64;
  if (std::ranges::all_of(words, IsBool)) return Dtype::kBool;
  for (const absl::string_view word : words) {
    double value = 0;
    if (!IsWhole(word) || !absl::SimpleAtod(word, &value)) continue;
    if (AsInteger(word) == AsInteger(absl::StrFormat("%.0f", value))) continue;
    return InvalidArgument(word, " would be rounded, since its neighbours make the list f64; ",
                           "put f64: before the list if you mean that");
  }
  return Dtype::kF64;
}

}  // namespace

bool LooksLikeLiteral(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (ConsumeDtype(text) || text.find_first_of("[(") == 0) return true;
  const absl::string_view word = text.substr(0, text.find_first_of(kSeparators));
  double number = 0;
  return IsBool(word) || absl::SimpleAtod(word, &number);
}

absl::StatusOr<Tensor> ParseLiteral(absl::string_view text, std::optional<Dtype> dtype) {
  text = absl::StripAsciiWhitespace(text);
  if (const std::optional<Dtype> named = ConsumeDtype(text)) dtype = named;
  text = absl::StripAsciiWhitespace(text);
  std::string bracketed = absl::StrReplaceAll(text, {{"(", "["}, {")", "]"}});
  if (text.find_first_of(kSeparators) != absl::string_view::npos && !bracketed.contains('[')) {
    bracketed = absl::StrCat("[", bracketed, "]");
  }
  ListReader list;
  RETURN_IF_ERROR(list.Read(bracketed));
  if (!dtype) {
    ASSIGN_OR_RETURN(dtype, NaturalDtype(list.words));
  }
  return Build(list, *dtype);
}

}  // namespace tensorops::cli
