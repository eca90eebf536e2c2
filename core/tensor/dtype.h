// The element types, and what each one is.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace tensorops {

// The numbers are those of the wire protocol.
enum class Dtype : uint8_t {
  kBool = 1,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,
  kC128,
};

enum class DtypeKind : uint8_t { kBool, kSigned, kUnsigned, kFloat, kComplex };

struct DtypeInfo {
  Dtype dtype;
  absl::string_view name;
  int64_t size;
  DtypeKind kind;
};

inline constexpr std::array<DtypeInfo, 15> kDtypes = {{
    {Dtype::kBool, "bool", 1, DtypeKind::kBool},
    {Dtype::kI8, "i8", 1, DtypeKind::kSigned},
    {Dtype::kI16, "i16", 2, DtypeKind::kSigned},
    {Dtype::kI32, "i32", 4, DtypeKind::kSigned},
    {Dtype::kI64, "i64", 8, DtypeKind::kSigned},
    {Dtype::kU8, "u8", 1, DtypeKind::kUnsigned},
    {Dtype::kU16, "u16", 2, DtypeKind::kUnsigned},
    {Dtype::kU32, "u32", 4, DtypeKind::kUnsigned},
    {Dtype::kU64, "u64", 8, DtypeKind::kUnsigned},
    {Dtype::kF16, "f16", 2, DtypeKind::kFloat},
    {Dtype::kBF16, "bf16", 2, DtypeKind::kFloat},
    {Dtype::kF32, "f32", 4, DtypeKind::kFloat},
    {Dtype::kF64, "f64", 8, DtypeKind::kFloat},
    {Dtype::kC64, "c64", 8, DtypeKind::kComplex},
    {Dtype::kC128, "c128", 16, DtypeKind::kComplex},
}};

constexpr const DtypeInfo& InfoOf(Dtype dtype) { return kDtypes[static_cast<size_t>(dtype) - 1]; }
constexpr absl::string_view NameOf(Dtype dtype) { return InfoOf(dtype).name; }
constexpr int64_t SizeOf(Dtype dtype) { return InfoOf(dtype).size; }
constexpr DtypeKind KindOf(Dtype dtype) { return InfoOf(dtype).kind; }
constexpr bool IsHalf(Dtype dtype) { return dtype == Dtype::kF16 || dtype == Dtype::kBF16; }
constexpr bool IsInteger(Dtype dtype) {
  return KindOf(dtype) == DtypeKind::kSigned || KindOf(dtype) == DtypeKind::kUnsigned;
}

inline std::optional<Dtype> DtypeNamed(absl::string_view name) {
  for (const DtypeInfo& info : kDtypes) {
    if (info.name == name) return info.dtype;
  }
  return std::nullopt;
}

}  // namespace tensorops
