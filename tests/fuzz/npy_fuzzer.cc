// Reads .npy and .safetensors files, headers and values.
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/files/npy.h"
#include "client/files/safetensors.h"
#include "client/files/tensor_file.h"
#include "tests/fuzz/check.h"

namespace tensorops::files {
namespace {

std::string LittleEndian(uint64_t number, size_t size) {
  return {reinterpret_cast<const char*>(&number), size};
}

// The first byte may ask for the rest's first line to be framed as a header, with the right length.
std::string FileFrom(absl::string_view input) {
  const absl::string_view rest = input.substr(1);
  const size_t header = rest.find('\n') + 1;
  switch (const int form = input[0] & 7) {
    case 1:
    case 2:
    case 3:
      return absl::StrCat("\x93NUMPY", LittleEndian(form, 2),
                          LittleEndian(header, form == 1 ? 2 : 4), rest);
    case 4:
      return absl::StrCat(LittleEndian(header, 8), rest);
    default:
      return std::string(rest);
  }
}

void CheckInside(const Entry& entry, absl::string_view file) {
  FUZZ_CHECK(entry.offset >= 0 && ByteSize(entry.type).value() <= std::ssize(file) - entry.offset);
}

// On the heap, where a read past the end is caught.
void ReadHeaders(const std::string& bytes) {
  const std::vector<char> exact(bytes.begin(), bytes.end());
  const absl::string_view file(exact.data(), exact.size());
  if (IsNpy(file)) {
    const absl::StatusOr<Entry> entry = ReadNpyHeader(file);
    if (entry.ok()) CheckInside(*entry, file);
  } else if (IsSafetensors(file)) {
    for (const Entry& entry : ReadSafetensorsHeader(file).value_or(std::vector<Entry>())) {
      CheckInside(entry, file);
    }
  }
}

void ReadValues(const std::string& bytes) {
  static const int descriptor = memfd_create("fuzzed", 0);
  FUZZ_CHECK(ftruncate(descriptor, 0) == 0);
  FUZZ_CHECK(pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  const auto inputs = OpenTensors(absl::StrCat("/proc/self/fd/", descriptor));
  if (!inputs.ok()) return;
  for (const client::Input& input : *inputs) {
    for (int64_t done = 0; done < input.tensor.element_count();) {
      const Tensor part = client::NextPart(input.tensor, done, 7);
      client::Load(input, part).IgnoreError();
      done += part.element_count();
    }
  }
}

}  // namespace
}  // namespace tensorops::files

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string bytes = tensorops::files::FileFrom({reinterpret_cast<const char*>(data), size});
  tensorops::files::ReadHeaders(bytes);
  tensorops::files::ReadValues(bytes);
  return 0;
}
