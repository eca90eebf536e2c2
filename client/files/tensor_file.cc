#include "client/files/tensor_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "client/files/npy.h"
#include "client/files/safetensors.h"
#include "core/base/read_file.h"
#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "proto/wire/tensors.h"

namespace tensorops::files {
namespace {

struct Content {
  absl::string_view bytes;
  std::shared_ptr<const void> owner;
  bool mapped = false;
};

absl::StatusOr<Content> OpenContent(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return absl::ErrnoToStatus(errno, path);
  if (!S_ISREG(info.st_mode) || info.st_size == 0) {
    ASSIGN_OR_RETURN(std::string text, ReadFile(path));
    const auto owner = std::make_shared<std::string>(std::move(text));
    return Content{*owner, owner};
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  const auto size = static_cast<size_t>(info.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) return absl::ErrnoToStatus(errno, path);
  return Content{{static_cast<const char*>(start), size},
                 std::shared_ptr<void>(start, [size](void* at) { munmap(at, size); }),
                 /*mapped=*/true};
}

absl::StatusOr<std::vector<Entry>> ReadEntries(absl::string_view bytes) {
  if (IsNpy(bytes)) {
    ASSIGN_OR_RETURN(Entry entry, ReadNpyHeader(bytes));
    return std::vector{std::move(entry)};
  }
  if (IsSafetensors(bytes)) return ReadSafetensorsHeader(bytes);
  if (bytes.empty()) return InvalidArgument("it is empty");
  if (absl::StartsWith(bytes, "PK\x03\x04")) {
    return InvalidArgument(
        "it is a zip archive, as numpy.savez and torch.save write: save a .npy or .safetensors "
        "file");
  }
  if (absl::StartsWith(bytes, "\x1f\x8b")) return InvalidArgument("it is gzipped: unpack it first");
  return InvalidArgument("it is neither a .npy nor a .safetensors file");
}

Layout LayoutOf(const Entry& entry) {
  const Dims& shape = entry.type.shape;
  if (!entry.fortran_order) return Layout::RowMajor(shape);
  Layout layout = Layout::RowMajor(Dims(shape.rbegin(), shape.rend()));
  std::ranges::reverse(layout.strides);
  layout.shape = shape;
  return layout;
}

// Views each element as a last dimension of bytes, so that a misaligned tensor can be copied.
Tensor AsBytes(const Tensor& tensor) {
  Layout layout = tensor.layout();
  layout.offset *= tensor.element_size();
  for (int64_t& stride : layout.strides) stride *= tensor.element_size();
  layout.shape.push_back(tensor.element_size());
  layout.strides.push_back(1);
  return {Dtype::kU8, layout, tensor.buffer()};
}

template <typename T>
void SwapEach(const Tensor& tensor) {
  for (T& word : tensor.span<T>()) word = std::byteswap(word);
}

void SwapBytes(const Tensor& tensor) {
  switch (tensor.element_size() / (KindOf(tensor.dtype()) == DtypeKind::kComplex ? 2 : 1)) {
    case 2:
      return SwapEach<uint16_t>(tensor);
    case 4:
      return SwapEach<uint32_t>(tensor);
    default:
      return SwapEach<uint64_t>(tensor);
  }
}

// Wraps a contiguous part of a mapped file, so that its pages are dropped from this process's
// resident memory once the result is no longer used.
Tensor DroppedAfterUse(const Tensor& part) {
  const auto drop = [part](const void*) {
    const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    const uintptr_t lead = reinterpret_cast<uintptr_t>(part.data()) % page;
    madvise(part.data() - lead, lead + part.byte_size(), MADV_DONTNEED);
  };
  return {part.dtype(), Layout::RowMajor(part.shape()),
          BorrowBuffer(part.data(), part.byte_size(), {part.data(), drop})};
}

bool IsAligned(const Entry& entry) { return entry.offset % SizeOf(entry.type.dtype) == 0; }

absl::StatusOr<Tensor> LoadPart(const Entry& entry, bool mapped, const Tensor& part) {
  const bool contiguous = part.layout().IsContiguous();
  const bool aligned = IsAligned(entry);
  const Tensor source = mapped && contiguous ? DroppedAfterUse(part) : part;
  Tensor values = source;
  if (!contiguous || !aligned || entry.big_endian) {
    ASSIGN_OR_RETURN(values, Tensor::Allocate(part.type(), DefaultPool()));
    RETURN_IF_ERROR(aligned ? CopyInto(values, source)
                            : CopyInto(AsBytes(values), AsBytes(source)));
    if (entry.big_endian) SwapBytes(values);
  }
  RETURN_IF_ERROR(wire::CheckBools(values));
  return values;
}

client::Input InputOf(const Entry& entry, const Content& content) {
  const BufferPtr buffer = BorrowBuffer(const_cast<char*>(content.bytes.data()) + entry.offset,
                                        *ByteSize(entry.type), content.owner);
  client::Input input{entry.key, Tensor(entry.type.dtype, LayoutOf(entry), buffer)};
  // A Fortran-order tensor is left as a strided view if it can be used as it is. Loading would make
  // all of it row-major, where a local operation may need just a few elements.
  const bool best_left_strided = entry.fortran_order && !entry.big_endian && IsAligned(entry) &&
                                 entry.type.dtype != Dtype::kBool;
  if (!best_left_strided) input.load = std::bind_front(LoadPart, entry, content.mapped);
  return input;
}

SafetensorsPath SourceOf(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return {path};
  return SafetensorsPath::Parse(path).value_or(SafetensorsPath{path});
}

}  // namespace

absl::StatusOr<std::vector<client::Input>> OpenTensors(const std::string& path) {
  const auto [file, key] = SourceOf(path);
  ASSIGN_OR_RETURN(const Content content, OpenContent(file));
  const absl::StatusOr<std::vector<Entry>> entries = ReadEntries(content.bytes);
  if (!entries.ok()) return WithContext(file, entries.status());
  std::vector<client::Input> inputs;
  for (const Entry& entry : *entries) {
    if (key && entry.key != *key) continue;
    if (!entry.supported.ok()) return WithContext(file, entry.supported);
    inputs.push_back(InputOf(entry, content));
  }
  if (!key || !inputs.empty()) return inputs;
  return absl::NotFoundError(absl::StrCat(file, " has no tensor ", Quoted(*key)));
}

absl::StatusOr<client::Input> OpenTensor(const std::string& path) {
  ASSIGN_OR_RETURN(std::vector<client::Input> inputs, OpenTensors(path));
  if (inputs.size() == 1) return std::move(inputs[0]);
  if (inputs.empty()) return InvalidArgument(path, " holds no tensor");
  return InvalidArgument(path, " holds ", inputs.size(), " tensors: pick one, as in ", path, ":",
                         inputs[0].name);
}

absl::Status CheckOverwriteLosesNoTensor(const std::string& input, const std::string& output) {
  const auto [file, key] = SourceOf(input);
  std::error_code error;
  if (!key || !std::filesystem::equivalent(file, output, error)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Content content, OpenContent(file));
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, ReadEntries(content.bytes));
  if (entries.size() <= 1) return absl::OkStatus();
  return InvalidArgument("writing ", output,
                         " would replace it whole, and lose its tensors other than ", Quoted(*key),
                         ": write to another file");
}

bool LooksLikeTensorFile(absl::string_view text) {
  return absl::EndsWithIgnoreCase(text, ".npy") || SafetensorsPath::Parse(text).has_value();
}

}  // namespace tensorops::files
