#include "client/files/npy.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace tensorops::files {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxNpyHeaderBytes = 1 << 20;

// Returns NumPy's code for the dtype, such as "f4".
std::string TypeCode(Dtype dtype) {
  constexpr absl::string_view kKinds = "biufc";
  if (dtype == Dtype::kBF16) return "V2";
  return absl::StrCat(kKinds.substr(std::to_underlying(KindOf(dtype)), 1), SizeOf(dtype));
}

absl::Status ReadDescr(absl::string_view descr, Entry& entry) {
  absl::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const DtypeInfo& info : kDtypes) {
    if (code != TypeCode(info.dtype) || (info.dtype == Dtype::kBF16 && descr != "<V2")) continue;
    entry.type.dtype = info.dtype;
    entry.big_endian = descr[0] == '>' && info.size > 1;
    return absl::OkStatus();
  }
  absl::string_view kind = "an array";
  if (code.find_first_of('O') == 0) kind = "an object array";
  if (code.find_first_of("SU") == 0) kind = "a string array";
  if (code.find_first_of("Mm") == 0) kind = "a date or time array";
  if (code.find_first_of('V') == 0) kind = "a raw (void) array";
  return InvalidArgument("it holds ", kind, " of dtype ", Quoted(descr),
                         ", which is not supported: save bools, integers, floats of up to 64 bits "
                         "or complex values of up to 128");
}

// Reads the few kinds of Python literal that a header's dictionary holds.
class LiteralReader {
 public:
  explicit LiteralReader(absl::string_view text) : text_(text) {}

  bool Skip(absl::string_view token) {
    text_ = absl::StripLeadingAsciiWhitespace(text_);
    return absl::ConsumePrefix(&text_, token);
  }

  std::optional<absl::string_view> String() {
    for (const absl::string_view quote : {"'", "\""}) {
      if (!Skip(quote)) continue;
      const absl::string_view value = text_.substr(0, text_.find(quote));
      text_.remove_prefix(value.size());
      if (Skip(quote)) return value;
    }
    return std::nullopt;
  }

  std::optional<bool> Bool() {
    if (Skip("True")) return true;
    if (Skip("False")) return false;
    return std::nullopt;
  }

  std::optional<Dims> Tuple() {
    if (!Skip("(")) return std::nullopt;
    Dims values;
    while (!Skip(")")) {
      const absl::string_view digits = text_.substr(0, text_.find_first_not_of("0123456789"));
      if (!absl::SimpleAtoi(digits, &values.emplace_back())) return std::nullopt;
      text_.remove_prefix(digits.size());
      Skip("L");  // Python 2 wrote this after long integers.
      Skip(",");
    }
    return values;
  }

 private:
  absl::string_view text_;
};

absl::StatusOr<Entry> ReadDictionary(absl::string_view text) {
  const auto malformed = [] { return InvalidArgument("its .npy header is malformed"); };
  std::optional<absl::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
  LiteralReader reader(text);
  if (!reader.Skip("{")) return malformed();
  while (!reader.Skip("}")) {
    const absl::string_view key = reader.String().value_or("");
    if (!reader.Skip(":")) return malformed();
    if (key == "descr") {
      if (reader.Skip("[")) {
        return InvalidArgument(
            "it holds a structured array, which is not supported: save each field on its own");
      }
      descr = reader.String();
    } else if (key == "fortran_order") {
      fortran_order = reader.Bool();
    } else if (key == "shape") {
      shape = reader.Tuple();
    } else {
      return malformed();
    }
    reader.Skip(",");
  }
  if (!descr || !fortran_order || !shape) return malformed();
  Entry entry{.type = {.shape = *shape}, .fortran_order = *fortran_order};
  RETURN_IF_ERROR(ReadDescr(*descr, entry));
  return entry;
}

}  // namespace

bool IsNpy(absl::string_view file) { return absl::StartsWith(file, kMagic); }

absl::StatusOr<Entry> ReadNpyHeader(absl::string_view file) {
  const auto cut_short = [] { return InvalidArgument("it ends inside its .npy header"); };
  if (!IsNpy(file)) return InvalidArgument("it is not a .npy file");
  if (file.size() < 12) return cut_short();
  const int version = static_cast<uint8_t>(file[6]);
  if (version < 1 || version > 3) {
    return InvalidArgument("it is .npy version ", version, ", but only 1 to 3 are known");
  }
  const size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &file[8], start - 8);
  if (length > file.size() - start) return cut_short();
  if (length > kMaxNpyHeaderBytes) {
    return InvalidArgument("its .npy header is past the limit of ", kMaxNpyHeaderBytes, " bytes");
  }

  ASSIGN_OR_RETURN(Entry entry, ReadDictionary(file.substr(start, length)));
  entry.offset = static_cast<int64_t>(start + length);
  ASSIGN_OR_RETURN(const int64_t needed, ByteSize(entry.type));
  const int64_t found = std::ssize(file) - entry.offset;
  if (found > needed && IsNpy(file.substr(entry.offset + needed))) {
    return InvalidArgument("it holds several arrays, one after another: save each on its own");
  }
  if (found != needed) {
    return InvalidArgument(
        found < needed ? "it is cut short: " : "it is too long: ", ToString(entry.type), " needs ",
        needed, " bytes, but there are ", found);
  }
  return entry;
}

std::string NpyHeader(const TensorType& type) {
  std::string dictionary =
      absl::StrCat("{'descr': '", SizeOf(type.dtype) == 1 ? "|" : "<", TypeCode(type.dtype),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(type.shape, ", "),
                   type.shape.size() == 1 ? "," : "", "), }");
  const bool wide = dictionary.size() > 65000;
  const size_t start = wide ? 12 : 10;
  dictionary.append(63 - (start + dictionary.size()) % 64, ' ').push_back('\n');
  const auto length = static_cast<uint32_t>(dictionary.size());
  std::string header(kMagic);
  header.push_back(wide ? 2 : 1);
  header.push_back(0);
  header.append(reinterpret_cast<const char*>(&length), start - 8);
  return header + dictionary;
}

}  // namespace tensorops::files
